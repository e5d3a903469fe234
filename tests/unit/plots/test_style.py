"""What makes a figure fit a paper: its style, colours, legend, spread and curves from a file."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.data.curves import read_curves
from fcmi.plots.curves import draw_figure
from fcmi.plots.latex_tables import latex_of_figure
from fcmi.plots.legends import covers_data
from fcmi.plots.settings import Layout, Table
from project import TOY

X = [10, 20, 30, 40]


def numbers(**series):
    parts = [
        pd.DataFrame({"series": k, "x": X, "value": v, "std": 0.01}) for k, v in series.items()
    ]
    return pd.concat(parts, ignore_index=True)


@pytest.fixture
def drawn(monkeypatch, tmp_path):
    """Gives the figure that would have been saved."""

    def draw(table, **layout):
        saved = []
        monkeypatch.setattr(Figure, "savefig", lambda f, path, **_: saved.append(f) or path.touch())
        draw_figure(table, Layout(title="", x_label="n", **layout), [tmp_path / "a.png"])
        return saved[0]

    return draw


def colours(figure):
    lines = [line for line in figure.axes[0].lines if line.get_label()[0] != "_"]
    return [to_hex(line.get_color()) for line in lines if np.size(line.get_xdata())]


@pytest.mark.parametrize(
    ("colors", "expected"),
    [
        (None, ["#0173b2", "#de8f05"]),
        ({"ecmi": "red"}, ["#0173b2", "#ff0000"]),
        (["black"], ["#000000", "#000000"]),
        ("deep", ["#4c72b0", "#dd8452"]),
    ],
)
def test_colours_go_by_name_in_turn_or_by_palette(drawn, colors, expected):
    table = numbers(**{"gap": 0.1, "ecmi:conditional": 0.5})
    assert colours(drawn(table, colors=colors)) == expected


def test_a_style_is_obeyed_unless_the_figure_says_otherwise(drawn, tmp_path):
    style = tmp_path / "matplotlibrc"
    style.write_text(
        "font.size: 20\nlines.linewidth: 4\nlines.markersize: 1\nfigure.figsize: 9, 7\n"
        "axes.prop_cycle: cycler(color=['r', 'b'])\nlegend.fontsize: 5\nbackend: TkAgg\n"
    )
    figure = drawn(numbers(gap=0.1, fcmi=0.5), style=(str(style),))
    line, ax = figure.axes[0].lines[0], figure.axes[0]
    assert (line.get_linewidth(), line.get_markersize(), ax.xaxis.label.get_size()) == (4, 1, 20)
    assert figure.legends[0].get_texts()[0].get_size() == 5
    assert (figure.get_figwidth(), colours(figure)) == (9, ["#ff0000", "#0000ff"])
    figure = drawn(numbers(gap=0.1), style=(str(style),), size=(5, 5), colors=["black"])
    assert (figure.get_figwidth(), colours(figure)) == (5, ["#000000"])


@pytest.mark.parametrize(("corner", "is_inside"), [("upper left", False), ("upper right", True)])
def test_a_legend_that_would_cover_data_is_moved_out(drawn, corner, is_inside):
    figure = drawn(numbers(gap=[1, 0.3, 0.2, 0.1]), legend=corner)
    assert (bool(figure.axes[0].get_legend()), bool(figure.legends)) == (is_inside, not is_inside)


def test_a_legend_on_a_users_axis_covers_no_data_and_stays_in_the_figure():
    rows = [(k, x, k / 10) for k in range(11) for x in X]
    table = pd.DataFrame(rows, columns=["k", "n", "value"])
    table = table.assign(bound="gap", scope="conditional", epoch=np.nan, std=0.05, floor=np.nan)
    ax = fcmi.plot(table, hue="k", curves=["gap"], ax=Figure().subplots())
    box = ax.get_legend().get_window_extent()
    assert not covers_data(ax.get_legend(), ax)
    assert ax.bbox.x1 <= box.x0 < box.x1 <= ax.figure.bbox.x1


def test_a_legend_is_tested_at_the_size_that_the_layout_gives_its_axis():
    figure = Figure((11, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.set_ylabel(36 * "a\n")  # It narrows both axes.
    bars = {"bound": 0.1, "bound_low": 0, "bound_high": [1, 1, 0.2], "test_error": [0, 0.5, 1]}
    fcmi.trade_off(pd.DataFrame(bars), ax=right)
    figure.draw_without_rendering()
    assert not covers_data(right.get_legend(), right)


def test_an_auc_has_a_line_at_chance(drawn):
    def has_line(ax):
        return any(list(line.get_ydata()) == [0.5, 0.5] for line in ax.lines)

    gap, attack = drawn(numbers(**{"gap": 0.1, "audit:auc": 0.8})).axes
    assert has_line(attack) and not has_line(gap)
    study = pd.DataFrame({"n": X, "test_error": 0.1, "auc": 0.8})
    assert has_line(fcmi.trade_off(study, "auc", ax=Figure().subplots()))


@pytest.mark.parametrize(
    ("interval", "band", "cell"),
    [
        ({}, (0.29, 0.31), r"0.30 $\pm$ 0.01"),
        ({"low": 0.2, "high": 0.5}, (0.2, 0.5), "0.30 (0.20, 0.50)"),
    ],
)
def test_a_figure_and_its_table_show_the_same_spread(drawn, interval, band, cell):
    table = numbers(gap=0.3).assign(**interval)
    edges = drawn(table).axes[0].collections[0].get_paths()[0].vertices[:, 1]
    assert (edges.min(), edges.max()) == pytest.approx(band)
    assert latex_of_figure(table, Table(x="n", digits=2)).count(cell) == len(X)


@pytest.mark.parametrize(
    "text",
    [
        "series,x,value\nA,10,0.5\nA,20,0.25\n",
        "From table 2\n\nSeries;X;Value\r\nA;10;0,5\r\n\r\nA;20;0,25\r\n",
        "figure,value,x,series\nf,0.5,10,A\nother,9,10,A\nf,0.25,20,A\nf,,30,A\n",
    ],
)
def test_a_table_of_curves_is_read_as_people_save_it(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    table = read_curves(str(tmp_path / "a.csv"), "f")
    assert table[["series", "x", "value"]].to_numpy().tolist() == [["A", 10, 0.5], ["A", 20, 0.25]]


@pytest.mark.parametrize(
    ("settings", "content", "message"),
    [
        ({"curves_from": "a"}, "series,n,value\nA,1,2\n", "curves_from: a: it has no column `x`"),
        ({"curves_from": "a"}, "series,x,value\nA,1,2\nA,1,3\n", "'A' has two values at x = 1"),
        ({"curves_from": "a"}, "series,x,value\nA,1,2\nA,2,high\n", "line 3, column 'value'"),
        ({"curves_from": "a"}, "series,x,value,low\nA,1,2,1\n", "both `low` and `high`"),
        ({"style": "a"}, "font.sise: 3\n", "figures.f.style: Bad key font.sise in file a, line 1"),
        ({"style": "a"}, "font.size: big\n", "Bad value in file"),
        ({"style": "a"}, "text.usetex: True\n", "with text.usetex"),
        ({"colors": ["bleu"]}, "", "figures.f.colors: 'bleu' is no colour"),
        ({"colors": "red"}, "", "'red' is no palette"),
        ({"colors": {"fcmi": "red"}}, "", "'fcmi' has no colour here. Those that have: gap"),
    ],
)
def test_a_fault_is_named_before_any_training(plan, project, settings, content, message):
    (project / "a").write_text(content)
    figure = {"experiment": "toy", "curves": ["gap"]} | settings
    with pytest.raises(FcmiError, match=re.escape(message)):
        plan(experiments={"toy": TOY}, figures={"f": figure})
