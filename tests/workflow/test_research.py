"""A sweep with measures and random labels: its tables, its panels, and its stores handed on."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import fcmi
from project import Project, toy_data

pytestmark = pytest.mark.xdist_group("research")
CODE = """
import fcmi, numpy as np

def grown(x_train, y_train, x, seed):
    for k in (9, 3, 1)[: 2 + seed % 2]:
        nearest = ((x[:, None] - x_train) ** 2).sum(-1).argsort(1)[:, :k]
        yield fcmi.Outputs(y_train[nearest].mean(1) > 0.5, 10 - k, {"k": k})

def depth(tree):
    return tree.get_depth()

def wrong(predicted, y):
    return predicted != y

def mine(s):
    return np.sqrt(2 * s.loss_information).mean(1)
"""
SIZES = {"data": {"path": "toy.npz"}, "n": 20, "supersamples": 1, "masks": 8}
RANDOM = "data.random_labels"
TREE = {"estimator": "sklearn.tree.DecisionTreeClassifier", "measures": {"depth": "mine.py:depth"}}
CURVES = {"experiment": "grid", "curves": ["gap", "mine", "measure:k"], "floors": False}
CONFIG = {
    "experiments": {
        "grid": SIZES
        | {
            "learner": {"function": "mine.py:grown"},
            "sweep": {"setting": RANDOM, "values": [0, 1]},
        },
        "tree": SIZES | {"learner": TREE, "loss": {"function": "mine.py:wrong"}},
    },
    "bounds": {"mine": "mine.py:mine"},
    "figures": {
        "panels": CURVES
        | {"x": RANDOM, "column": "epoch", "where": {"epoch": [1, 9]}, "names": {RANDOM: "Random"}},
        "against": {"experiment": "grid", "x": "gap", "curves": "ecmi", "every_epoch": True},
        "depth": {"experiment": "tree", "curves": "measure:depth"},
    },
}
HANDED_ON = "figures/grid.csv", "figures/against.csv", "figures/depth.csv"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("research") / "author")
    project.config = CONFIG
    (project / "mine.py").write_text(CODE)
    project.run(
        *HANDED_ON,
        *("figures/panels.tex", "figures/panels.provenance.json", "figures/depth.provenance.json"),
        *("results/tracking/grid/epochs.csv", "results/subgroups/grid/noisy.csv"),
    )
    return project


@pytest.fixture(scope="module")
def stores(built):
    return {rate: built.store(f"results/stores/grid/n20.v{rate}.nc") for rate in (0, 1)}


def test_the_changed_rows_are_the_subgroup_noisy(built, stores):
    changed = stores[1]["label"] != toy_data()[1][stores[1]["example"]]
    assert (stores[1]["noisy"] == changed).all() and 0.3 < changed.mean() < 0.7
    table = pd.read_csv(built / "results/subgroups/grid/noisy.csv")
    assert table[[RANDOM, "noisy", "examples"]].to_numpy().tolist() == [
        [0, False, 40],
        [1, False, (~changed).sum()],
        [1, True, changed.sum()],
    ]


def test_the_tracking_table_is_that_of_python(built, stores):
    table = pd.read_csv(built / "results/tracking/grid/epochs.csv").set_index("quantity")
    expected = fcmi.tracking(stores, RANDOM, epochs=True).set_index("quantity")
    pd.testing.assert_frame_equal(table.loc[expected.index], expected, check_dtype=False)
    assert table.loc["mine"].equals(table.loc["ecmi"]) and table.loc["measure:k", "points"] == 6


def test_panels_by_epoch_and_points_against_the_gap(built, stores):
    table = fcmi.bounds(stores[1], only=["gap", "ecmi"]).query("scope == 'conditional'")
    values = table.pivot(index="epoch", columns="bound", values="value")
    panels = pd.read_csv(built / "figures/panels.csv").query("x == 1 and series == 'gap'")
    assert panels["column"].tolist() == [1, 9]
    np.testing.assert_allclose(panels["value"], values["gap"][[1, 9]])
    against = pd.read_csv(built / "figures/against.csv").query(f"`{RANDOM}` == 1")
    np.testing.assert_allclose(against[["x", "value"]], values[["gap", "ecmi"]], rtol=1e-6)
    assert "epoch & Random &" in " ".join((built / "figures/panels.tex").read_text().split())


def test_provenance_names_own_bounds_losses_and_measures(built):
    panels, depth = (
        json.loads((built / f"figures/{name}.provenance.json").read_text())
        for name in ("panels", "depth")
    )
    grid, tree = panels["stores"][0], depth["stores"][0]
    named = panels["bounds"]["mine"], grid["measures"]["k"], tree["measures"]["depth"], tree["loss"]
    assert [each["code"] for each in named] == [
        f"mine.py:{name}" for name in ("mine", "grown", "depth", "wrong")
    ]
    assert all(len(each["fingerprint"]) == 16 for each in named)


def test_stores_and_a_config_give_the_same_numbers_unless_they_differ(built, project):
    shutil.copytree(built / "results/stores", project / "results/stores")
    (project / "toy.npz").unlink()
    figures = {name: CONFIG["figures"][name] for name in ("against", "depth")}
    project.config = {"experiments": CONFIG["experiments"], "figures": figures}
    assert "toy.npz is absent" in project.run(*HANDED_ON)
    assert all((project / file).read_text() == (built / file).read_text() for file in HANDED_ON)

    (project / "mine.py").write_text(CODE.replace("0.5", "0.6"))
    assert "differs in `code_fingerprint`" in project.run(*HANDED_ON, fails=True)
    project.config["seed"] = 1
    assert "differs in `seed`" in project.run(*HANDED_ON, fails=True)
