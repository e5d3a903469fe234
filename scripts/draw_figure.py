"""Draw a figure from its numbers."""

from pathlib import Path

from fcmi.csvfiles import read_csv
from fcmi.plotting.curves import draw_figure
from fcmi.plotting.settings import Layout
from fcmi.plotting.tradeoff import draw_trade_off
from fcmi.workflow.jobs.entry import run
from fcmi.workflow.jobs.requests import TradeOff


def main(numbers: Path, layout: Layout, trade_off: TradeOff | None, output: list[Path]) -> None:
    if trade_off:
        columns = trade_off.y, trade_off.hue, trade_off.label
        draw_trade_off(read_csv(numbers), layout, output, *columns)
    else:
        draw_figure(read_csv(numbers), layout, output)


run(main)
