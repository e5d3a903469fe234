"""Experiments from finished stores, and figures that compute only what they show."""

import json

import pandas as pd
import pytest

import fcmi
from project import job_counts
from samples import random_store

BOUNDS = """
import fcmi

def half(s):
    return s.test_error / 2

@fcmi.raw_bound
def extra(store):
    return store["extra"].mean()
"""
FIGURE = "figures/new.csv"


def saved(project, name, n, seed=0):
    store = random_store(seed, (2, 8, n))
    store["score"] = -1.0 * (store["prediction"] != store["label"])
    fcmi.write_store(store.assign(extra=store["label"] % 2), project / name)
    return fcmi.read_store(project / name)


@pytest.fixture
def bench(project):
    (project / "mine.py").write_text(BOUNDS)
    project.config = {
        "experiments": {"kept": {"stores": ["a.nc", "results/stores/mnist/n75.nc"]}},
        "bounds": {name: f"mine.py:{name}" for name in ("half", "extra")},
        "figures": {"new": {"experiment": "kept", "curves": ["gap", "ecmi", "half", "extra"]}},
    }
    saved(project, "results/stores/mnist/n75.nc", 75)  # Where a built-in experiment would write.
    return project


def test_given_stores_get_every_result_and_are_never_altered(bench):
    store, before = saved(bench, "a.nc", 9), (bench / "a.nc").read_bytes()
    tables = ["studies/kept", "bounds/kept", "leaks/kept", "audits/kept", "subgroups/kept/extra"]
    targets = ["figures/kept.provenance.json", "results/reports/kept.html"]
    said = bench.run(*targets, *(f"results/{name}.csv" for name in tables), "--forceall")
    assert not {"train", "store"} & job_counts(said).keys()
    assert (bench / "a.nc").read_bytes() == before
    study = pd.read_csv(bench / "results/studies/kept.csv")
    assert study["n"].tolist() == [9, 75]
    assert study["gap"][0] == pytest.approx(fcmi.summary(store).gap)
    shown = set(pd.read_csv(bench / "figures/kept.csv")["series"])
    assert shown == {"gap", "corrected:binary_js:conditional", "audit:auc"}
    traced = (bench / targets[0]).read_text()
    assert json.loads(traced)["stores"][0]["path"] == "a.nc"
    assert "preset" not in (said + traced + (bench / "figures/kept.svg").read_text()).lower()


def test_only_what_changed_is_redone(bench):
    store = saved(bench, "a.nc", 9)
    assert job_counts(bench.run(FIGURE)) == {"curves": 3, "series": 1}
    numbers = pd.read_csv(bench / FIGURE).set_index(["x", "series"]).loc[9]
    table = fcmi.bounds(store).set_index(["bound", "scope"]).loc["ecmi", "conditional"]
    assert numbers["value"]["ecmi:conditional"] == pytest.approx(table["value"])
    assert numbers["value"]["floor:ecmi:conditional"] == pytest.approx(table["floor"])
    assert numbers["value"]["extra:conditional"] == pytest.approx(store["extra"].mean())
    (bench / "mine.py").write_text(BOUNDS.replace("/ 2", "/ 3"))
    assert job_counts(bench.run(FIGURE)) == {"curves": 1, "series": 1}
    saved(bench, "a.nc", 9, seed=1)
    assert bench.jobs(FIGURE) == {"curves": 3, "series": 1}
