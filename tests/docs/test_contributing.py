"""The recipe in CONTRIBUTING.md for a new kind of learner works as it is written."""

import re

import numpy as np
import pytest

from project import ROOT, STORE


@pytest.mark.snakemake
def test_a_kind_of_learner_takes_one_file_and_one_line(project):
    page = (ROOT / "CONTRIBUTING.md").read_text()
    project.use_own_copy_of_the_workflow()
    kinds = project.workflow / "scripts/fcmi/learners"
    (kinds / "majority.py").write_text(re.search(r"```python\n(.*?)```", page, re.S)[1])
    line = re.search(r"add the line `(.*?)`", page)[1]
    registry = (kinds / "__init__.py").read_text()
    (kinds / "__init__.py").write_text(registry.replace("RECORDS = (", f"RECORDS = ({line}"))
    project.config["experiments"] = {
        "toy": project.config["experiments"]["toy"] | {"learner": {"majority": {"prior": 2}}}
    }
    project.run(STORE, masks=3)
    store = project.store()
    trained = store["label"].values[0, np.arange(8), store["mask"].values[0]]
    assert ((trained.mean(1) > 0.5) == store["prediction"].values[0].T).all()
