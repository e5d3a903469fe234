import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fcmi
from fcmi.errors import FcmiError
from fcmi.planning.csvfiles import read_csv, write_csv
from fcmi.plotting.curves import draw_figure
from fcmi.plotting.settings import Layout
from samples import random_store, values

AWKWARD = ["=SUM(A1)", "$5 or $\\bad{", 'it\'s "so"', "'=quoted", "../a b", "NA"]


def test_plot_draws_a_table_on_the_given_axis():
    tables = [fcmi.bounds(random_store(0, (2, 6, n))).assign(n=n) for n in (5, 9)]
    ax = Figure().subplots()
    assert fcmi.plot(pd.concat(tables), ax=ax) is ax
    line = next(line for line in ax.lines if line.get_label() == "f-CMI")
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
    drawn = []
    monkeypatch.setattr(
        Figure, "savefig", lambda self, path, **_: (drawn.append(self), path.touch())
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
