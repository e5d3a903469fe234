"""Panels, bounds against the gap, and tables with a column for each setting."""

from itertools import product

import pandas as pd
import pytest
from matplotlib.figure import Figure

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.data.curves import read_curves
from fcmi.plots.curves import draw_figure
from fcmi.plots.series import plotted_numbers
from fcmi.plots.settings import Layout

FACTORS = {"gap": 1, "fcmi": 3, "measure:norm": 1000}
TABLE = pd.DataFrame(
    {"bound": name, "scope": "conditional", "epoch": epoch, "width": width, "noise": noise}
    | {"value": factor * (width + epoch + 10 * noise) / 100}
    for (name, factor), width, noise, epoch in product(FACTORS.items(), (8, 64), (0, 0.4), (1, 2))
).assign(std=0.0, low=lambda t: t["value"], high=lambda t: t["value"], floor=None)


def cells(text):
    rows = (line.removesuffix(r"\\") for line in text.splitlines() if "&" in line)
    return [[cell.split("(")[0].strip() for cell in row.split("&")] for row in rows]


@pytest.mark.parametrize("hue", [None, "width", ["width"]])
def test_a_latex_table_has_a_column_for_each_setting(hue):
    assert cells(fcmi.latex(TABLE, "noise", ["gap"], {"width": "Width"}, 2, hue=hue)) == [
        ["Width", "noise", "Generalization gap"],
        ["8", "0", "0.10"],
        ["8", "0.4", "0.14"],
        ["64", "0", "0.66"],
        ["64", "0.4", "0.70"],
    ]


def test_the_epoch_is_a_setting_of_a_table_and_none_is_dropped():
    rows = cells(fcmi.latex(TABLE, "noise", ["gap"], digits=2, hue=["width", "epoch"]))
    assert len(rows) == 9 and rows[2] == ["8", "1", "0.4", "0.13"]
    with pytest.raises(FcmiError, match="They differ in 'width'"):
        fcmi.latex(TABLE, "noise", ["gap"], hue="epoch")


def test_each_bound_is_drawn_against_the_gap_of_its_own_store_and_epoch():
    ax = fcmi.plot(TABLE.sample(frac=1, random_state=0), "gap", ["fcmi"], Figure().subplots())
    points, diagonal = (line for line in ax.lines if len(line.get_xdata()))
    assert len(points.get_xdata()) == 8 and points.get_linestyle() == "None"
    assert points.get_ydata() == pytest.approx(3 * points.get_xdata())
    assert (diagonal.get_xdata() == diagonal.get_ydata()).all()
    with pytest.raises(FcmiError, match="tells its stores apart"):
        fcmi.plot(TABLE.drop(columns="noise"), "gap", ["fcmi"], ax)


def test_panels_share_their_axes_by_unit_and_one_legend(tmp_path, monkeypatch):
    saved = []
    monkeypatch.setattr(Figure, "savefig", lambda self, to, **_: saved.append(self) or to.touch())
    by = {"column": "width"}
    numbers = plotted_numbers(TABLE, "", [*FACTORS], "noise", None, False, "epoch", by=by)
    layout = Layout(title="", x_label="noise", hue_label="epoch", panels={"column": "width"})
    draw_figure(numbers, layout, [tmp_path / "a.png"])
    left, right, below_left, below_right = axes = saved[0].axes
    assert [ax.get_title() for ax in axes] == ["width = 8", "width = 64", "", ""]
    assert left.get_ylim() == right.get_ylim() and 2.1 < left.get_ylim()[1] < 3
    assert below_left.get_ylim() == below_right.get_ylim() and below_left.get_ylabel() == "norm"
    assert list(right.lines[0].get_ydata()) == pytest.approx([0.65, 0.69])
    assert len(saved[0].legends) == 1 and not any(ax.get_legend() for ax in axes)


def test_given_curves_are_read_as_a_data_table_is(tmp_path):
    def read(*x, numeric=True):
        rows = "".join(f"{figure};a;{at};0,2\n" for figure, at in zip("ffg", x, strict=True))
        (tmp_path / "a.csv").write_text(f"figure;series;x;value\n{rows}")
        return read_curves(str(tmp_path / "a.csv"), "f", numeric)["x"].tolist()

    assert read("0,5", 250, "tree") == [0.5, 250]
    assert read(1, "None", 3, numeric=False) == ["1", "None"]
    with pytest.raises(FcmiError, match="line 3, column 'x': '1 000' has marks between"):
        read(250, "1 000", 1)
    with pytest.raises(FcmiError, match="line 3, column 'x': '1O0' is not a number"):
        read(250, "1O0", 1)
