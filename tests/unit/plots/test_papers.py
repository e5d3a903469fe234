"""What makes a figure or a table fit for a paper."""

import pandas as pd
import pytest
from matplotlib.figure import Figure

import fcmi
from fcmi.estimation.formulas import QUANTITIES
from fcmi.plots.curves import draw_figure
from fcmi.plots.palettes import BOUND_STYLES
from fcmi.plots.series import plotted_numbers
from fcmi.plots.settings import Layout
from samples import random_store

OWN = {"mine": lambda s: s.test_error}
TABLE = pd.concat(fcmi.bounds(random_store(0, (2, 6, n)), own=OWN).assign(n=n) for n in (5, 9))
NAMES = {"gap": r"50% of $\sqrt{I_1}$"}


def test_a_bound_has_one_colour_in_every_figure():
    def colours(*curves):
        ax = fcmi.plot(TABLE, curves=curves, ax=Figure().subplots())
        return {line.get_label(): line.get_color() for line in ax.lines}

    first, second = colours("gap", "ecmi", "mine"), colours("mine", "fcmi", "ecmi")
    assert all(first[name] == second[name] for name in ("e-CMI (plug-in)", "Mine (plug-in)"))
    assert len({BOUND_STYLES[name][0] for name in QUANTITIES}) == len(QUANTITIES)


def test_the_axis_names_the_loss_and_its_scale():
    settings = '{"loss": {"name": "absolute", "scale": 150}}'
    scaled = fcmi.bounds(random_store(0, soft=True).assign_attrs(settings=settings)).assign(n=9)
    labels = [fcmi.plot(table, ax=Figure().subplots()).get_ylabel() for table in (TABLE, scaled)]
    assert labels == ["Error (0-1 loss)", "Error (absolute loss / 150)"]


def test_mathematics_in_a_table_is_kept_and_the_text_around_it_is_escaped():
    assert r"50\% of $\sqrt{I_1}$" in fcmi.latex(TABLE, names=NAMES, math=True)
    assert r"\$\textbackslash{}sqrt" in fcmi.latex(TABLE, names=NAMES)


@pytest.mark.parametrize("math", [True, False])
@pytest.mark.parametrize("legend", ["below", "right", "upper left", "none"])
def test_mathematics_in_a_legend_is_set_only_when_asked_for(tmp_path, math, legend):
    layout = Layout(title="", x_label="n", names=NAMES, math=math, legend=legend)
    draw_figure(plotted_numbers(TABLE, "", ["gap"], "n", None, False), layout, [tmp_path / "a.svg"])
    svg = (tmp_path / "a.svg").read_text()
    assert ("50% of" in svg) == (legend != "none")
    assert ("DejaVuSans-Oblique" in svg) == (math and legend != "none")
