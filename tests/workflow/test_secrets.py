"""Nothing that the workflow writes for others holds a secret, a row or a path of this machine."""

import base64
import json
import re
import sys

import pandas as pd

import fcmi
from project import ROOT, toy_data

LEARNER = """
import os
import numpy as np

def distance(x_train, y_train, x, seed, **params):
    assert params["token"].startswith("MARKED") and os.environ["MY_API_KEY"]
    return np.sqrt(((x[:, None] - x_train) ** 2).sum(-1).min(1))
"""


def test_planted_secrets_and_rows_are_found_nowhere(project, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "MARKED")
    notes = [f"Patient {k} has MARKED" for k in range(60)]
    pd.DataFrame(toy_data()[0]).add_prefix("x").assign(y=notes).to_csv(
        project / "a.csv", index=False
    )
    (project / "learner.py").write_text(LEARNER)
    project.config["experiments"]["toy"] = {
        "data": {"path": str(project / "a.csv"), "label": "y"},
        "learner": {"function": "learner.py:distance", "params": {"notes": notes}},
        "loss": {"name": "returned", "scale": 3},
        "sweep": {"setting": "learner.params.token", "values": ["MARKED-1", "MARKED-2"]},
        **{"n": 8, "supersamples": 1, "masks": 4},
    }
    targets = ["figures/toy.provenance.json", "figures/toy.tex", "results/studies/toy.csv"]
    said = project.run(*targets, "results/leaks/toy.csv", "--printshellcmds")
    said += project.run(*targets, "--report", "report.html")
    page = (project / "report.html").read_text()
    embedded = [base64.b64decode(text) for text in re.findall(r"base64,([\w+/=]+)", page)]
    private = ("results/pools", "results/supersamples")  # They are the data itself.
    files = [
        file
        for folder in ("results", "figures", ".snakemake/log")
        for file in (project / folder).rglob("*")
        if file.is_file() and not str(file.relative_to(project.folder)).startswith(private)
    ]
    stores = [fcmi.read_store(file) for file in files if file.suffix == ".nc"]
    assert len(stores) == 2 and embedded
    texts = {"printed": said.encode(), "report": page.encode(), **dict(enumerate(embedded))}
    texts |= {str(file): file.read_bytes() for file in files}
    texts["stores"] = repr([(s.attrs, [v.attrs for v in s.values()]) for s in stores]).encode()
    assert [name for name, text in texts.items() if b"MARKED" in text] == []
    for folder in (project.folder, ROOT, sys.prefix):
        assert not any(str(folder).encode() in text for text in (page.encode(), *embedded))
    assert "lower is tighter" in page
    traced = json.loads((project / targets[0]).read_text())
    assert str(project.folder) not in json.dumps(traced) + texts["stores"].decode()
