"""What is written holds no data or secret, replaces nothing of the user's, and loses nothing."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import fcmi
from fcmi import cli
from fcmi.results import as_csv

RNG = np.random.default_rng(0)
X = RNG.normal(size=(80, 2))
Y = (X[:, 0] + RNG.normal(size=80) > 0).astype(int)
NOTES = [f"Patient {k} has MARKED" for k in range(80)]


def measure(learner=None, x=X, y=Y, **options):
    options = {"n": 40, "supersamples": 1, "masks": 4, "progress": False} | options
    return fcmi.measure(learner or DecisionTreeClassifier(), x, y, **options)


def noise(x_train, y_train, x, seed, **params):
    return np.random.default_rng(seed).random(len(x))


def text_of(store):
    return repr([store.attrs, *((v.attrs, v.to_numpy().tolist()) for v in store.values())])


@pytest.mark.parametrize(
    "params",
    [
        {"notes": NOTES},
        {"one": NOTES[0]},
        {"table": pd.DataFrame({"name": ["MARKED"]})},
        {"apiKey": "MARKED"},
        {"nested": {"password": "MARKED"}},
        {"x1": "hf_MARKED12345"},
        {"url": "https://me:MARKED@localhost/data"},
        {"folder": "/home/MARKED/data"},
    ],
    ids=lambda params: next(iter(params)),
)
def test_data_and_secrets_in_params_are_in_no_store_and_no_cache(params, tmp_path):
    learner = {"function": noise, "params": params | {"depth": 3, "kind": "plain"}}
    store = measure(learner, y=NOTES, loss="returned", cache=tmp_path)
    assert "MARKED" not in text_of(store)
    assert not any("MARKED" in file.read_text() for file in tmp_path.rglob("*.json"))
    recorded = json.loads(store.attrs["settings"])["learner"]["params"]
    assert (recorded["depth"], recorded["kind"]) == (3, "plain")


def test_a_store_records_that_weights_were_used():
    weighted = measure(sample_weight=np.arange(80) + 1)
    assert "sample_weight" in json.loads(weighted.attrs["settings"])
    assert "sample_weight" not in json.loads(measure().attrs["settings"])


def test_a_probability_loss_keeps_the_estimators_own_classes():
    model = FixedThresholdClassifier(GaussianNB(), threshold=0.9)
    assert measure(model, loss="brier")["prediction"].equals(measure(model)["prediction"])


def test_joined_stores_keep_their_longer_names(tmp_path):
    for prefix in ("p", "patient-"):
        store = measure(n=20, groups=[f"{prefix}{k // 2}" for k in range(80)])
        fcmi.write_store(store, tmp_path / f"{prefix}.nc")
    both = xr.concat(map(fcmi.read_store, sorted(tmp_path.iterdir())), "supersample")
    fcmi.write_store(both, tmp_path / "both.nc")
    assert (fcmi.read_store(tmp_path / "both.nc")["group"] == both["group"]).all()


@pytest.mark.parametrize("name", ["epsilon", "n", "note"])
def test_a_studys_keys_survive_a_column_of_the_same_name(name):
    table = fcmi.study({0.5: measure(scores=True)}, names=name)
    assert table[f"{name} (given)"].tolist() == [0.5] and table.columns.is_unique


def test_a_header_is_no_formula():
    assert as_csv(pd.DataFrame({"=2+2": [1]})) == "'=2+2\n1\n"


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": Y, "site": np.arange(80) // 40})
    table.to_csv("rows.csv", index=False)
    table.sort_values("a").to_csv("sorted.csv", index=False)
    table.sort_values("y", kind="stable").to_csv("by_label.csv", index=False)
    fcmi.write_store(measure(scores=True), "s.nc")

    def run(typed):
        monkeypatch.setattr(sys, "argv", ["fcmi", *typed.split()])
        cli.main()
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("file", ["sorted.csv", "by_label.csv"])
def test_subgroups_come_only_from_the_file_of_the_store(command, file):
    assert "site" in command("subgroups s.nc --by site --data rows.csv")
    with pytest.raises(SystemExit, match="does not have the rows of this store"):
        command(f"subgroups s.nc --by site --data {file}")


@pytest.mark.parametrize("flag", ["--examples", "--figure"])
@pytest.mark.parametrize("file", ["rows.csv", "s.nc"])
def test_no_command_replaces_a_file_that_it_did_not_make(command, tmp_path, flag, file):
    before = (tmp_path / file).read_bytes()
    with pytest.raises(SystemExit, match="did not make it"):
        command(f"audit s.nc {flag} {file}")
    assert (tmp_path / file).read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("figure", ["roc.pdf", "roc.png", "roc.svg"])
def test_a_command_replaces_its_own_output(command, figure):
    typed = f"audit s.nc --attack base --examples risks.csv --figure {figure}"
    assert command(typed) == command(typed)


def test_a_config_that_snakemake_cannot_parse_gets_one_line(command):
    with pytest.raises(SystemExit, match=r"experiments=\{mnist: \{masks: 6\}\}"):
        command("run plan --config experiments:mnist:masks=6")
