"""The jobs that estimate from stores, and write tables. `position` names a store's settings."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import xarray as xr

from fcmi.base.files import write_text
from fcmi.base.records import Json
from fcmi.base.redaction import short_path
from fcmi.data.pool import Pool
from fcmi.data.settings import OwnData
from fcmi.data.sources import read_covariate
from fcmi.estimation import tables
from fcmi.estimation.conditions import checked_for_bounds
from fcmi.estimation.estimates import Request
from fcmi.estimation.stores import class_names, last_epoch
from fcmi.learners.usercode import load_object
from fcmi.results import with_leading, write_csv
from fcmi.runs.dependencies import Dependencies
from fcmi.runs.sources import UserCode
from fcmi.store import read_store
from fcmi.workflow.jobs.own_code import running
from fcmi.workflow.paths import Curves

LEAKS_PER_STORE = 100


def bounds(
    store: Path, position: Json, estimate: str, own: Json, own_code: str, output: Path, text: Path
) -> Dependencies:
    """Estimate every bound of a store, and the user's `own`, whose fingerprint is `own_code`."""
    dataset, corrected = read_store(store), estimate == "corrected"
    with running(UserCode.of_functions(own.values()), own_code) as dependencies:
        functions = {name: load_object(reference) for name, reference in own.items()}
        rows = tables.bounds(dataset, notes=True, corrected=corrected, own=functions)
    write_csv(with_leading(position, rows), output)
    write_text(text, tables.format_bounds(rows, dataset, corrected))
    return dependencies


def curves(stores: list[Path], wanted: Curves, own_code: str, output: Path) -> Dependencies:
    """Estimate just the bounds, scopes and epochs that a figure shows."""
    with running(UserCode.of_functions(wanted.own.values()), own_code) as dependencies:
        own = {name: load_object(reference) for name, reference in wanted.own.items()}
        parts = [
            table.assign(point=f"{wanted.experiment}/{point}")
            for point, store in zip(wanted.points, stores, strict=True)
            for table in _curves_of(store, wanted, own)
        ]
    write_csv(pd.concat(parts), output)
    return dependencies


def _curves_of(store: Path, wanted: Curves, own: Json) -> Iterator[pd.DataFrame]:
    """A bounds table for each estimator."""
    dataset = checked_for_bounds(read_store(store))
    if not wanted.every_epoch and "epoch" in dataset.dims:
        dataset = dataset.isel(epoch=[int(dataset["epoch"].to_numpy().argmax())])
    for estimator in dict.fromkeys(key[2] for key in wanted.results):
        names, scopes, _ = zip(*(key for key in wanted.results if key[2] == estimator), strict=True)
        request = Request.of(names, (), own, corrected=estimator == "corrected", scopes=scopes)
        yield tables.estimated(dataset, request)


def diagnostics(store: Path, output: Path, pairs: Path) -> None:
    """Estimate from more and more of a store's masks, and pair by pair."""
    dataset = last_epoch(read_store(store))
    plug_in = tables.convergence(dataset, ["gap", "fcmi", "ecmi", "fast_rate"])
    corrected = tables.convergence(dataset, ["fcmi", "ecmi"], corrected=True, shuffles=0)
    write_csv(pd.concat([plug_in, corrected]), output)
    statistic = "losses" if "loss" in dataset else "predictions"
    by_pair = {
        name: tables.pair_information(dataset, statistic, floor=name == "floor")
        for name in ("information", "floor")
    }
    write_csv(xr.Dataset(by_pair).to_dataframe().reset_index(), pairs)


def leaks(stores: list[Path], pools: list[Path], positions: list[Json], output: Path) -> None:
    """List the examples that leak the most in each store of an experiment."""
    parts = []
    for index, store in enumerate(stores):
        table = tables.leaks(dataset := read_store(store)).head(LEAKS_PER_STORE)
        if pools:
            table = _with_origin(table, Pool.read(pools[index], inputs=False))
        if "label" in table:
            table["label"] = class_names(dataset)[table["label"]]
        parts.append(with_leading(positions[index], table))
    write_csv(pd.concat(parts), output)


def study_row(store: Path, position: Json, output: Path) -> None:
    """Write a store's row of its study's table."""
    from fcmi.answers.studies import study

    settings = {name: value for name, value in position.items() if name != "n"}
    row = with_leading(settings, study([read_store(store)]))
    write_csv(row.assign(store=short_path(store.as_posix())), output)


def subgroups(
    stores: list[Path], positions: list[Json], sources: list[OwnData], by: str, output: Path
) -> None:
    """Estimate for each subgroup. `by` is a column of its source, or else a variable."""
    from fcmi.answers import subgroups  # It imports scikit-learn, which takes a second.

    parts = []
    for index, position in enumerate(positions):
        store, name = read_store(stores[index]), by
        if sources:
            store, name = subgroups.with_variable(store, read_covariate(sources[index], by))
        table = subgroups.subgroups(store, name)
        parts.append(with_leading(position, table))
    write_csv(pd.concat(parts), output)


def audit(store: Path, position: Json, output: Path, text: Path, roc: Path) -> None:
    """Audit a store, and write the attack's metrics and its ROC curve."""
    from fcmi.auditing import audits

    found = audits.audit(read_store(store))
    write_csv(
        pd.DataFrame([position | found.as_columns() | {"note": " ".join(found.caveats)}]), output
    )
    write_text(text, f"{found}\n")
    write_csv(with_leading(position, found.roc), roc)


def audit_examples(store: Path, pool: Path | None, output: Path) -> None:
    """List a store's examples, those that a membership attack exposes most first."""
    from fcmi.auditing import audits

    table = audits.audit(read_store(store)).examples
    write_csv(_with_origin(table, Pool.read(pool, inputs=False)) if pool else table, output)


def theory(name: str, settings: Json, output: Path) -> None:
    """Compute the numbers of a figure on exact information or stability."""
    from fcmi.exact.studies import study_numbers

    write_csv(study_numbers(name, settings), output)


def _with_origin(table: pd.DataFrame, pool: Pool) -> pd.DataFrame:
    """The table with each example's place in the user's data."""
    return table.assign(origin=pool.origin[pool.first_rows(table["example"].to_numpy())])
