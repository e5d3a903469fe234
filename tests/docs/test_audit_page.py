"""The recipes of docs/guides/audit-training.md run, and show what the page says."""

import re

import pytest

from project import ROOT

RECIPES = re.findall(
    r"```python\n(.*?)```", (ROOT / "docs/guides/audit-training.md").read_text(), re.S
)
pytestmark = pytest.mark.filterwarnings("ignore")


def ran(recipe, smaller):
    for size, tiny in smaller.items():
        assert size in recipe
        recipe = recipe.replace(size, tiny)
    names = {}
    exec(f"import fcmi, torch\n{recipe}", names)
    return names


def test_the_scikit_learn_model():
    found = ran(RECIPES[0], {"(20)": "(5)", "masks=16": "masks=8"})["found"]
    assert found.auc_low > 0.55 and len(found.examples) == 500


@pytest.mark.slow
def test_more_noise_gives_less_away_and_the_accountant_is_not_contradicted():
    names = ran(RECIPES[1], {"400, 20, 4": "100, 15, 1", "masks=16": "masks=8"})
    aucs = [audit.auc for audit in names["audits"].values()]
    assert aucs == sorted(aucs, reverse=True) and aucs[0] > aucs[-1] + 0.05
    assert names["planted"][0.3].auc > aucs[0]
    for noise, audit in names["audits"].items():
        assert audit.epsilon <= names["promised"][noise]


def test_the_language_model(hub, capsys):
    found = ran(RECIPES[2], {'2", 10': '2", 1', "n=20": "n=3", "masks=8": "masks=3"})["found"]
    assert (
        found.examples["memorisation"].max() > 0 and "a token: Patient" in capsys.readouterr().out
    )
