"""Estimate just the bounds, scopes and epochs that a figure shows."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fcmi.base.errors import FcmiError
from fcmi.base.records import Json
from fcmi.estimation import tables
from fcmi.estimation.conditions import checked_for_bounds
from fcmi.estimation.estimates import Request
from fcmi.learners.usercode import load_object
from fcmi.results import write_csv
from fcmi.runs.sources import UserCode
from fcmi.store import read_store
from fcmi.workflow.jobs.own_code import running, subject_of_bounds
from fcmi.workflow.paths import Curves


def main(stores: list[Path], wanted: Curves, own_code: str, output: Path) -> None:
    code = UserCode.of_functions(wanted.own.values())
    with running(code, own_code, subject_of_bounds(wanted.own)):
        own = {name: load_object(reference) for name, reference in wanted.own.items()}
        parts = [
            table.assign(point=f"{wanted.experiment}/{point}")
            for point, store in zip(wanted.points, stores, strict=True)
            for table in _curves_of(store, wanted, own)
        ]
    write_csv(pd.concat(parts), output)


def _curves_of(store: Path, wanted: Curves, own: Json) -> Iterator[pd.DataFrame]:
    """A bounds table for each estimator."""
    dataset = checked_for_bounds(read_store(store))
    if wanted.epochs:
        held = dataset["epoch"].to_numpy().tolist() if "epoch" in dataset.dims else []
        if lacking := set(wanted.epochs) - set(held):
            raise FcmiError(f"where: {store} has no epoch {min(lacking)}, only {held}")
        dataset = dataset.sel(epoch=[*wanted.epochs])
    elif not wanted.every_epoch and "epoch" in dataset.dims:
        dataset = dataset.isel(epoch=[int(dataset["epoch"].to_numpy().argmax())])
    for estimator in dict.fromkeys(key[2] for key in wanted.results):
        names, scopes, _ = zip(*(key for key in wanted.results if key[2] == estimator), strict=True)
        request = Request.of(names, (), own, corrected=estimator == "corrected", scopes=scopes)
        yield tables.estimated(dataset, request)
