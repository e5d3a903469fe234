import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.plots.curves import draw_figure
from fcmi.plots.settings import Layout
from fcmi.results import read_csv, write_csv
from samples import random_store, values

AWKWARD = ["=SUM(A1)", "$5 or $\\bad{", 'it\'s "so"', "'=quoted", "../a b", "NA"]


def test_plot_draws_a_table_on_the_given_axis():
    tables = [fcmi.bounds(random_store(0, (2, 6, n))).assign(n=n) for n in (5, 9)]
    ax = Figure().subplots()
    assert fcmi.plot(pd.concat(tables), ax=ax) is ax
    line = next(line for line in ax.lines if line.get_label() == "f-CMI (plug-in)")
    expected = [[n, values(t)["fcmi", "conditional"]] for n, t in zip((5, 9), tables, strict=True)]
    np.testing.assert_allclose(line.get_xydata(), expected)
    bars = fcmi.plot(tables[0].drop(columns="n"), curves=["gap"], ax=Figure().subplots()).patches
    assert [bar.get_width() for bar in bars] == [values(tables[0])["gap", "conditional"]]
    with pytest.raises(FcmiError, match="channel has no value"):
        fcmi.plot(tables[0], curves=["channel"], ax=ax)


def test_users_text_stays_text_in_tables_and_labels(tmp_path):
    numbers = pd.DataFrame({"series": "gap", "x": AWKWARD, "value": -0.5, "std": 0.1})
    write_csv(numbers, tmp_path / "a.csv")
    assert "gap,'=SUM(A1),-0.5" in (tmp_path / "a.csv").read_text()
    assert read_csv(tmp_path / "a.csv")["x"].tolist() == AWKWARD
    draw_figure(numbers, Layout(title=AWKWARD[1], x_label=AWKWARD[1]), [tmp_path / "a.svg"])
    assert (tmp_path / "a.svg").read_text().count(AWKWARD[1]) == 3


def test_the_legend_and_notes_cover_nothing(tmp_path, monkeypatch):
    drawn, save = [], Figure.savefig
    monkeypatch.setattr(
        Figure, "savefig", lambda self, path, **_: (drawn.append(self), save(self, path))
    )
    names = [f"loss_difference:unconditional{index}" for index in range(7)]
    numbers = pd.DataFrame(
        [(name, x, x, 0.1) for name in names for x in (1, 2)],
        columns=["series", "x", "value", "std"],
    )
    layout = Layout(title="T", x_label="n", note="word " * 40, warning="Reduced")
    draw_figure(numbers, layout, [tmp_path / "a.png"])
    (figure,) = drawn
    figure.draw_without_rendering()
    boxes = [part.get_tightbbox() for part in (*figure.axes, *figure.legends, *figure.texts)]
    assert len(boxes) == 5 and all(box.count_overlaps(boxes) == 1 for box in boxes)


def two_sizes(**columns):
    tables = [fcmi.bounds(random_store(0, (2, 6, n))).assign(n=n) for n in (5, 9)]
    return pd.concat(tables).assign(**columns)


def test_the_y_axis_starts_at_0_and_can_still_be_made_logarithmic():
    ax = fcmi.plot(two_sizes(), ax=Figure().subplots())
    assert ax.get_ylim()[0] == 0
    ax.set_yscale("log")
    low, high = ax.get_ylim()
    shown = np.concatenate([line.get_ydata() for line in ax.lines])
    assert shown.min() / 100 < low <= shown.min() and shown.max() <= high


@pytest.mark.parametrize("text", ["Income $50k_$100k", "$\\bad{$ " * 20, "_first"])
def test_dollars_and_underscores_are_text_everywhere(tmp_path, text):
    table = two_sizes(**{text: lambda rows: rows["n"].astype(str) + text})
    figure = Figure()
    ax = fcmi.plot(table, x=text, ax=figure.subplots(), names={"gap": text})
    figure.draw_without_rendering()
    assert ax.get_legend().get_texts()[0].get_text().endswith(text)
    numbers = pd.DataFrame({"series": "gap", "x": [1, 2], "value": 0.5, "std": 0.1})
    draw_figure(numbers, Layout(title=text, x_label="n"), [tmp_path / "a.svg"])
    assert text[:8] in (tmp_path / "a.svg").read_text()


def test_the_keys_for_a_paper(tmp_path, monkeypatch):
    drawn = []
    monkeypatch.setattr(
        Figure, "savefig", lambda self, path, **_: (drawn.append(self), path.touch())
    )
    numbers = pd.DataFrame({"series": "gap", "x": [10, 100], "value": [0.5, 0.05], "std": 0.1})
    limits = {"x_limits": (5, 200), "y_limits": (0.01, 1), "log_x": True, "log_y": True}
    layout = Layout(
        title="T", note="N", x_label="X", bare=True, size=(3, 2), names={"gap": "G"}, **limits
    )
    draw_figure(numbers, layout, [tmp_path / "a.png"])
    (figure,), (ax,) = drawn, drawn[0].axes
    assert (ax.get_xlim(), ax.get_ylim(), ax.get_xscale(), ax.get_yscale()) == (
        (5, 200),
        (0.01, 1),
        "log",
        "log",
    )
    assert figure.get_size_inches().tolist() == [3, 2] and not figure.texts
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["G"]


def test_a_latex_table_has_values_intervals_and_escaped_names():
    table = two_sizes()
    lines = fcmi.latex(
        table, curves=["gap", "fcmi"], names={"gap": "50% of a_b & $"}, digits=2
    ).splitlines()
    row = table.query("n == 9 and bound == 'fcmi'").iloc[0]
    assert r"50\% of a\_b \& \$" in lines[2] and "f-CMI" in lines[2]
    assert f"{row['value']:.2f} ({row['low']:.2f}, {row['high']:.2f})" in lines[5]
    assert (lines[1], lines[-1]) == (r"\toprule", r"\end{tabular}")
