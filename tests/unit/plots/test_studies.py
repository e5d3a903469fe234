"""Several learners and settings in one figure."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.plots.curves import draw_figure
from fcmi.plots.series import pareto_front, plotted_numbers
from fcmi.plots.settings import Layout
from fcmi.plots.tradeoffs import draw_trade_off, trade_off
from project import ROOT


def gap(value, **settings):
    numbers = {"value": value, "std": 0.01, "low": value - 0.1, "high": value + 0.2}
    row = {"bound": "gap", "scope": "conditional", "epoch": np.nan, "floor": np.nan}
    return row | numbers | settings


GRID = pd.DataFrame(
    [
        gap(v, learner=name, n=n)
        for name, n, v in zip("aabb", [9, 5, 9, 5], [1, 2, 3, 4], strict=True)
    ]
)


def plot(table, ax=None, **options):
    return fcmi.plot(table, curves=["gap"], ax=ax or Figure().subplots(), **options)


def drawn(ax):
    return [line for line in ax.lines if len(line.get_xdata())]


def keys(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def ticks(ax):
    return [text.get_text() for text in ax.get_xticklabels()]


@pytest.mark.parametrize("table", [GRID, GRID.set_index("learner")])
def test_each_hue_has_its_own_line_colour_and_marker(table):
    ax = plot(table, hue="learner")
    first, second = drawn(ax)
    assert first.get_xydata().tolist() == [[5, 2], [9, 1]]
    assert second.get_xydata().tolist() == [[5, 4], [9, 3]]
    assert first.get_color() != second.get_color() and first.get_marker() != second.get_marker()
    assert keys(ax)[:3] == ["learner = a", "learner = b", "Generalization gap"]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (GRID, {}, "several rows for n = 9. They differ in 'learner'.* as `hue`"),
        (GRID, {"x": "learner"}, "for learner = a. They differ in 'n'"),
        (GRID.drop(columns="learner"), {}, "Add a column"),
        (GRID.query("n == 5").drop(columns="n"), {}, "one bar.*'learner'.* as `x` or `hue`"),
        (GRID.assign(one=1), {"hue": "one"}, "'learner': keep the rows of one value$"),
        (GRID.assign(epoch=[1, 1, 2, 2]), {}, "They differ in 'learner'"),
        (GRID, {"hue": "model"}, "no column 'model'"),
    ],
)
def test_several_rows_for_one_point_are_refused(table, options, cause):
    with pytest.raises(FcmiError, match=cause):
        plot(table, **options)


def test_each_hue_is_shown_at_its_own_last_epoch():
    rows = [gap(e, n=5, learner=name, epoch=e) for name, e in zip("aab", [1, 2, 1], strict=True)]
    lines = drawn(plot(pd.DataFrame(rows), hue="learner"))
    assert [line.get_ydata().tolist() for line in lines] == [[2], [1]]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        ([3, None, 10], ["3", "None", "10"]),
        ([True, False], ["True", "False"]),
        ([(64, 64), [8], {"a": 1}], ["(64, 64)", "[8]", "{'a': 1}"]),
        ([0.1, np.inf], ["0.1", "inf"]),
        ([np.tanh, "sqrt"], ["tanh", "sqrt"]),
    ],
)
def test_settings_that_are_not_numbers_are_all_shown_and_not_joined(values, names):
    table = pd.DataFrame([gap(i, setting=value, n=5) for i, value in enumerate(values)])
    ax = plot(table, x="setting")
    (line,) = drawn(ax)
    assert ticks(ax) == names and line.get_linestyle() == "None"
    assert line.get_xydata().tolist() == [[i, i] for i in range(len(values))]
    assert keys(plot(table, hue="setting"))[: len(names)] == [f"setting = {n}" for n in names]


def test_a_second_call_takes_new_colours_and_keeps_each_name_in_its_place():
    ax = plot(GRID.query("n == 5"), x="learner")
    plot(pd.DataFrame([gap(7, learner="c"), gap(8, learner="a")]), ax, x="learner")
    first, second = drawn(ax)
    assert ticks(ax) == ["a", "b", "c"] and second.get_xydata().tolist() == [[0, 8], [2, 7]]
    assert first.get_color() != second.get_color()
    assert keys(ax).count("\N{PLUS-MINUS SIGN} one standard deviation") == 1
    with pytest.raises(FcmiError, match="this axis holds numbers"):
        plot(GRID.query("n == 5"), plot(GRID, hue="learner"), x="learner")


def test_a_users_own_level_line_takes_no_place_on_the_axis():
    (ax := Figure().subplots()).axhline(0.5)
    assert ticks(plot(GRID.query("n == 5"), ax, x="learner")) == ["a", "b"]


def test_bars_have_hues_and_a_second_call_adds_to_them():
    table = GRID.query("n == 5").drop(columns="n")
    ax = plot(table, plot(table, hue="learner"), hue="learner")
    assert [bar.get_width() for bar in ax.patches] == [2, 4, 2, 4]
    assert len({bar.get_facecolor() for bar in ax.patches}) == 4
    assert len({bar.get_y() for bar in ax.patches}) == 4


def test_intervals_are_drawn_with_one_supersample_and_named():
    table = pd.DataFrame([gap(1.0, n=5)]).assign(std=np.nan)
    assert keys(plot(table)) == ["Generalization gap"]
    ax = plot(table, intervals=True)
    np.testing.assert_allclose(ax.collections[-1].get_segments(), [[[5, 0.9], [5, 1.2]]])
    assert keys(ax) == ["Generalization gap", "95% interval"]


def test_a_point_without_a_value_is_named(tmp_path):
    table = GRID.assign(value=[1, 2, np.nan, 4])
    with pytest.warns(UserWarning, match="Generalization gap of b at n = 9"):
        plot(table, hue="learner")
    numbers = plotted_numbers(table, "f", ["gap"], "n", None, True, "learner", True)
    assert list(numbers)[:8] == ["figure", "series", "x", "value", "std", "hue", "low", "high"]
    draw_figure(numbers, Layout(title="", x_label="n"), [tmp_path / "a.svg"])
    assert "Generalization gap of b at n = 9" in (tmp_path / "a.svg").read_text()


STUDY = pd.DataFrame(
    {
        "learner": ["tree", "tree", "$\\bad{$", "$\\bad{$", "net", "net"],
        "depth": [3, None, 3, None, 3, None],
        "noise": 0.1,
        "n": 50,
        "test_error": [0.1, 0.1, 0.2, 0.2, 0.3, 0.05],
        "bound": [0.5, 0.6, 0.3, 0.3, 0.3, 0.9],
    }
)
STUDY["bound_low"], STUDY["bound_high"] = STUDY["bound"] - 0.1, STUDY["bound"] + 0.2


def test_a_tie_on_one_axis_is_beaten_on_the_other_and_equal_rows_are_both_kept():
    assert pareto_front(STUDY, "bound").tolist() == [True, False, True, True, False, True]


def test_the_trade_off_rings_the_unbeaten_and_its_texts_cover_no_other():
    ax = trade_off(STUDY, hue="learner", ax=Figure().subplots())
    *points, rings = drawn(ax)
    assert [len(line.get_xdata()) for line in points] == [2, 2, 2]
    assert rings.get_xydata().tolist() == [[0.05, 0.9], [0.1, 0.5], [0.2, 0.3], [0.2, 0.3]]
    np.testing.assert_allclose(ax.collections[1].get_segments()[0], [[0.1, 0.4], [0.1, 0.7]])
    assert sorted(text.get_text() for text in ax.texts) == 3 * ["3"] + 3 * ["None"]
    assert "Text: depth" in keys(ax)
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_the_trade_off_names_what_it_cannot_draw(tmp_path):
    with pytest.raises(FcmiError, match="no column 'auc', which needs a study with scores"):
        trade_off(STUDY, "auc")
    table = STUDY.assign(auc=[0.5, 0.6, 0.7, 0.8, 0.9, np.nan])
    with pytest.warns(UserWarning, match="no test_error or auc: net, None"):
        trade_off(table, "auc", ax=Figure().subplots())
    draw_trade_off(table, Layout(title="", x_label="", y_label=""), [tmp_path / "a.svg"], "auc")
    text = (tmp_path / "a.svg").read_text()
    assert "net, None" in text and "Attack AUC" in text and "$\\bad{$, 3" in text


@pytest.mark.slow
def test_the_example_of_the_docs(monkeypatch):
    monkeypatch.setattr(
        "matplotlib.pyplot.subplots", lambda *grid, **_: (None, Figure().subplots(*grid))
    )
    code = (
        (ROOT / "docs/guides/compare-learners.md")
        .read_text()
        .split("```python")[-1]
        .split("```")[0]
    )
    exec(code, names := {})
    assert ticks(names["right"]) == ["1", "2", "None"]
    assert keys(names["left"])[2] == "max_depth = None"
