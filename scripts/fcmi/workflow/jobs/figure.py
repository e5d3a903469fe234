"""Draw a figure from its numbers, in the format of each output. The columns in `text` are names."""

from dataclasses import replace
from pathlib import Path

from fcmi.base.records import Json
from fcmi.plots.curves import draw_figure
from fcmi.plots.settings import Layout
from fcmi.plots.tradeoffs import draw_trade_off
from fcmi.results import read_csv


def main(
    numbers: Path,
    style: list[str],
    text: list[str],
    layout: Layout,
    trade_off: Json | None,
    output: list[Path],
) -> None:
    table, layout = read_csv(numbers, tuple(text)), replace(layout, style=(*style,))
    if trade_off:
        draw_trade_off(table, layout, output, **trade_off)
    else:
        draw_figure(table, layout, output)
