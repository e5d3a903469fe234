"""Take a trade-off's numbers from the rows of its stores."""

from pathlib import Path

import pandas as pd

from fcmi.csvfiles import write_csv
from fcmi.plotting.tradeoff import unbeaten
from fcmi.records import Json
from fcmi.workflow.jobs.entry import run
from fcmi.workflow.jobs.requests import TradeOff
from fcmi.workflow.jobs.tables import read_labelled


def main(rows: list[Path], labels: list[Json], trade_off: TradeOff, output: Path) -> None:
    table = pd.concat(read_labelled(rows, labels), ignore_index=True)
    write_csv(table.assign(unbeaten=unbeaten(table, trade_off.y)), output)


run(main)
