"""A grid of learners, its tables and its figures, and the audit's targets."""

import numpy as np
import pandas as pd
import pytest

import fcmi
from project import Project, job_counts, toy_data

pytestmark = pytest.mark.xdist_group("studies")
X, Y = toy_data()
SITE = np.where(X[:, 1] > 0.5, "=north", "south")
CODE = """
import numpy as np

def distance(x_train, y_train, x, seed):
    with open("trained.txt", "a") as log:
        print(seed, file=log)
    return ((x[:, None] - x_train) ** 2).sum(-1).min(1)
"""
TREE = {"estimator": "sklearn.tree.DecisionTreeClassifier"}
LEARNERS = {"Deep": TREE, "Stump": TREE | {"params": {"max_depth": 1}}}
SIZES = {"n": 20, "supersamples": 1, "masks": 8}
TABLE = {"path": "toy.csv", "label": "y", "ignore": ["site"]}


def grid(*levels):
    noise = {"setting": "data.label_noise", "values": levels}
    sweep = [{"setting": "learner", "values": LEARNERS}, noise]
    return SIZES | {"data": TABLE, "sweep": sweep, "scores": True}


def write_table(project, site):
    x = X + 1.75 * Y[:, None]  # So that 20 rows without label noise clearly beat the baseline.
    pd.DataFrame(x).add_prefix("x").assign(y=Y, site=site).to_csv(project / "toy.csv", index=False)


def configured(project, *levels):
    project.config = {
        "experiments": {"grid": grid(*levels), "tree": SIZES | {"data": TABLE, "learner": TREE}},
        "figures": {
            "choice": {"experiment": "grid", "trade_off": "bound"},
            "both": {"experiment": ["grid", "tree"], "x": "data.label_noise", "curves": "gap"},
        },
    }
    return project


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = configured(Project(tmp_path_factory.mktemp("studies") / "a folder"), 0, 0.3)
    write_table(project, SITE)
    project.run(
        *("results/studies/grid.csv", "figures/choice.svg", "figures/both.svg", "figures/both.tex"),
        *(
            "figures/tree.csv",
            "results/subgroups/tree/label.csv",
            "results/subgroups/tree/site.csv",
        ),
    )
    return project


def test_a_studys_table_has_each_stores_summary_and_audit(built):
    table = pd.read_csv(built / "results/studies/grid.csv")
    assert table.loc[:, :"n"].to_numpy().tolist() == [
        [name, noise, 20] for name in LEARNERS for noise in (0, 0.3)
    ]
    row = table.iloc[1]
    store = built.store(row["store"])
    assert '"label_noise": 0.3' in store.settings and "max_depth" not in store.settings
    summary = fcmi.summary(store)
    assert row[["gap", "bound", "bound_high", "auc"]].tolist() == pytest.approx(
        [summary.gap, summary.value, summary.high, fcmi.audit(store).auc]
    )


def test_the_trade_off_rings_the_points_that_no_other_beats(built):
    points = pd.read_csv(built / "figures/choice.csv")
    is_useful = points["test_error_high"] < points["baseline"]
    assert not points["unbeaten"][~is_useful].any()
    points = points[is_useful]
    pairs = points[["test_error", "bound"]].to_numpy()
    beaten = [any((other <= own).all() and (other < own).any() for other in pairs) for own in pairs]
    assert points["unbeaten"].tolist() == [not is_beaten for is_beaten in beaten] and any(beaten)
    picture = (built / "figures/choice.svg").read_text()
    assert all(text in picture for text in ("Stump", "Text: data.label_noise"))


def test_a_figure_of_two_experiments_has_a_colour_for_each_learner(built):
    numbers = pd.read_csv(built / "figures/both.csv").set_index(["hue", "x"])["value"]
    study = pd.read_csv(built / "results/studies/grid.csv")
    assert numbers.tolist()[:4] == pytest.approx(study["gap"].tolist())
    assert numbers["tree", 0] == numbers["grid, Deep", 0]
    assert "grid & Stump & 0.3 &" in " ".join((built / "figures/both.tex").read_text().split())


def test_an_experiments_own_figure_has_the_summarys_bound_and_interval(built):
    summary = fcmi.summary(built.store("results/stores/tree/n20.nc"))
    numbers = pd.read_csv(built / "figures/tree.csv").set_index("series")
    quoted = numbers.loc["corrected:binary_js:conditional", ["value", "low", "high"]]
    assert quoted.tolist() == pytest.approx([summary.value, summary.low, summary.high])
    assert not (built / "results/bounds/tree.csv").exists()


def test_a_new_value_trains_only_its_own_points(built):
    try:
        jobs = configured(built, 0, 0.1, 0.3).jobs("results/studies/grid.csv")
        assert jobs["train"] == len(LEARNERS)
    finally:
        configured(built, 0, 0.3)


def test_subgroups_by_class_and_by_a_column_that_is_no_feature(built):
    store = built.store("results/stores/tree/n20.nc")
    by_class, by_site = (
        pd.read_csv(built / f"results/subgroups/tree/{by}.csv") for by in ("label", "site")
    )
    assert by_class["label"].tolist() == [0, 1] and by_site["site"].tolist() == ["'=north", "south"]
    assert by_class["gap"].tolist() == pytest.approx(fcmi.subgroups(store)["gap"].tolist())
    assert by_site["bound"].tolist() == pytest.approx(fcmi.subgroups(store, SITE)["bound"].tolist())
    try:
        write_table(built, SITE[::-1])
        assert built.jobs("results/subgroups/tree/site.csv") == {"subgroups": 1}
    finally:
        write_table(built, SITE)
    assert "no column 'age'" in built.run("results/subgroups/tree/age.csv", fails=True)


def test_a_learner_without_labels_is_audited_and_has_no_bounds(project):
    (project / "mine.py").write_text(CODE)
    pd.DataFrame(X).add_prefix("x").to_csv(project / "rows.csv", index=False)
    experiment = {"data": {"path": "rows.csv"}, "learner": {"function": "mine.py:distance"}}
    project.config = {"experiments": {"near": SIZES | experiment | {"loss": "returned"}}}
    examples = "results/audits/near/examples/n20.csv"
    project.run(examples, "results/audits/near.csv", "figures/roc/near.svg", "figures/near.csv")
    audit = fcmi.audit(project.store("results/stores/near/n20.nc"))
    assert pd.read_csv(project / "results/audits/near.csv")["auc"].item() == audit.auc == 1
    assert (project / "results/audits/near/n20.txt").read_text().strip() == str(audit).strip()
    assert pd.read_csv(project / examples)["origin"].tolist() == audit.examples["example"].tolist()
    assert "audit:auc" in set(pd.read_csv(project / "figures/near.csv")["series"])
    assert "no `range` or `scale`" in project.run("results/bounds/near.csv", fails=True)

    project.config["experiments"]["near"]["loss"] = {"name": "returned", "scale": 2}
    assert "train" not in job_counts(project.run("results/bounds/near.csv"))
    assert project.trained() == 8 + 1  # The first run is trained again, to test for carried state.


def test_runs_with_scores_serve_a_study_without(built):
    runs = [file for file in built.run_files() if "/n20/" in str(file)]
    try:
        built.config["experiments"]["grid"]["scores"] = False
        built.run("results/stores/grid/n20.v1.v1.nc")
    finally:
        configured(built, 0, 0.3)
    assert len(built.run_files()) == len(runs) + 1
    log = built / "results/logs/train/grid+Stump+0.3/n20/s0-0_r0-7.log"
    assert log.read_text().startswith("0 of 8 runs are left")
