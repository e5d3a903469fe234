"""The kept figures agree with their provenance, their config and the page that quotes them."""

import json
import re

import pandas as pd
import pytest

from fcmi.files import file_checksum
from fcmi.planning.config import read_yaml
from fcmi.planning.plan import Plan
from project import ROOT

KEPT = ROOT / "results/reproduction"
FIGURES = sorted(path.stem for path in KEPT.glob("*.csv"))


def provenance(figure):
    return json.loads((KEPT / f"{figure}.provenance.json").read_text())


@pytest.fixture(scope="module")
def planned():
    config = read_yaml(ROOT / "config/config.yaml") | read_yaml(ROOT / "config/reproduction.yaml")
    return Plan(ROOT / "config", config, ()).figures


@pytest.mark.parametrize("figure", FIGURES)
def test_the_files_are_those_that_their_provenance_names(figure):
    checksums = provenance(figure)["sha256"]
    for name in (f"{figure}.csv", f"{figure}.png"):
        assert file_checksum(KEPT / name) == checksums[f"figures/{name}"]


@pytest.mark.parametrize("figure", FIGURES)
def test_the_runs_are_those_that_the_config_asks_for(figure, planned):
    trace, asked = provenance(figure), planned[figure]
    sizes = [[s["sizes"][d] for d in ("pair", "supersample", "run")] for s in trace["stores"]]
    assert sizes == [[p.n, p.supersamples, p.variant.settings.masks] for p in asked.points]
    assert (trace["preset"], trace["reduced"]) == ("paper", asked.reduced)


def test_the_page_quotes_the_kept_values():
    page = (ROOT / "docs/reproduction.md").read_text()
    rows = re.findall(r"^\| `(\w+)` \| (?:n =|epoch) (\d+) \|(.*)", page, re.M)
    assert rows
    for figure, x, cells in rows:
        table = pd.read_csv(KEPT / f"comparison/{figure}.csv").set_index(["x", "series"])
        kept = table.loc[int(x)].loc[["gap", "fcmi"], ["value", "low", "high", "published"]]
        expected = [f"{value:.3f}" for value in kept.to_numpy().ravel() if pd.notna(value)]
        assert re.findall(r"-?\d\.\d+", cells) == expected, (figure, x)
