"""The numbers of a figure, picked from a table of results."""

import pandas as pd
import pytest

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.plots.latex_tables import latex_of_figure
from fcmi.plots.series import plotted_numbers
from fcmi.plots.settings import Selection, Table
from fcmi.results import read_csv, write_csv
from fcmi.workflow.jobs.series import main as series

AUDIT = {"auc": 0.7, "auc_low": 0.6, "auc_high": 0.8, "nats": 0.1}


def bounds_table(**values):
    rows = [
        {"bound": name, "scope": "conditional", "epoch": None, "value": value}
        for name, value in values.items()
    ]
    return pd.DataFrame(rows).assign(std=0.0, low=0.0, high=1.0, floor=None)


@pytest.fixture
def files(tmp_path):
    """Two stores' tables. One of their bounds has the name of an attack's metric."""
    tables = {
        "plug_in": [bounds_table(gap=0.1 * k, auc=0.2 * k) for k in (1, 2)],
        "corrected": [
            bounds_table(gap=0.1 * k, auc=0.15 * k).assign(estimator="corrected") for k in (1, 2)
        ],
        "audits": [pd.DataFrame([AUDIT]), pd.DataFrame([AUDIT | {"auc": 0.75}])],
    }
    paths = {kind: [tmp_path / f"{kind}{k}.csv" for k in (1, 2)] for kind in tables}
    for kind, both in tables.items():
        for table, path in zip(both, paths[kind], strict=True):
            write_csv(table.assign(point=f"a/{path.stem[-1]}"), path)
    return {"estimates": paths["plug_in"] + paths["corrected"], "audits": paths["audits"]}


def picked(files, curves, output):
    selection = Selection(
        figure="figure", curves=curves, x="n", intervals=True, points=("a/1", "a/2")
    )
    series(**files, given=None, labels=[{"n": 10}, {"n": 20}], selection=selection, output=output)
    return output


def test_each_curve_comes_from_its_own_kind_of_file(files, tmp_path):
    curves = ("auc", "corrected:auc", "audit:auc", "audit:nats")
    numbers = read_csv(picked(files, curves, tmp_path / "figure.csv"))
    assert numbers["x"].tolist() == [10, 20] * 4
    assert numbers["value"].tolist() == [0.2, 0.4, 0.15, 0.3, 0.7, 0.75, 0.1, 0.1]
    table = latex_of_figure(numbers[4:], Table(x="n"))
    assert "10 & 0.700 (0.600, 0.800)" in " ".join(table.split())


def test_a_metric_without_a_value_names_the_audit(files, tmp_path):
    with pytest.raises(FcmiError, match="audit:epsilon has no value here; `fcmi audit`"):
        picked(files, ("audit:epsilon",), tmp_path / "figure.csv")


def test_a_users_columns_may_have_the_names_of_the_index():
    table = pd.concat(
        bounds_table(gap=gap).assign(quantity=size, estimator=name)
        for gap, size, name in [(0.1, 5, "tree"), (0.2, 5, "forest"), (0.3, 9, "tree")]
    )
    numbers = plotted_numbers(table, "", ["gap"], "quantity", None, False, hue="estimator")
    rows = numbers[["x", "hue", "value"]].to_numpy().tolist()
    assert rows == [[5, "tree", 0.1], [5, "forest", 0.2], [9, "tree", 0.3]]


def test_latex_takes_a_named_index_for_columns():
    table = bounds_table(gap=0.25)
    indexed = table.set_index(["bound", "scope"])
    assert fcmi.latex(indexed, curves=["gap"]) == fcmi.latex(table, curves=["gap"])
