"""The points of an experiment that is declared from finished stores. They are only ever read."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from fcmi.base.errors import FcmiError, about
from fcmi.base.files import file_stamp, users_path
from fcmi.base.headers import read_header
from fcmi.base.records import Json, flattened
from fcmi.base.redaction import NAMES_CODE, bare_name, redacted
from fcmi.losses import loss_label
from fcmi.sweeps import Choice, Sweep
from fcmi.workflow.plan.cache import PlanCache
from fcmi.workflow.plan.config import StoredExperiment
from fcmi.workflow.plan.points import Point

NOT_SWEPT = ("masks", "scores")
"""The recorded settings that say how much was measured, and not of what."""


def stored_points(name: str, experiment: StoredExperiment, plan_cache: PlanCache) -> list[Point]:
    """A point for each store. They are told apart by n, their recorded settings, or their names."""
    with about(f"experiments.{name}.stores"):
        files = [users_path(given).absolute() for given in experiment.stores]
        headers = [_header(file, plan_cache) for file in files]
    sweeps = _dimensions(headers, experiment.stores)
    points = [
        Point(
            experiment=name,
            swept=tuple(Choice(sweep, sweep.values.index(each[k])) for sweep, each in sweeps),
            # No rule makes a file of an absolute name, so none can be run to replace it.
            store=str(file),
            **header,
        )
        for k, (file, header) in enumerate(zip(files, headers, strict=True))
    ]
    return sorted(points, key=lambda point: ([c.index for c in point.swept], point.n))


def _header(file: Path, plan_cache: PlanCache) -> Json:
    if not file.is_file():
        raise FcmiError(f"{file} does not exist (paths start from the working folder)")
    return plan_cache.answer(["store", str(file), file_stamp(file)], lambda: _read_header(file))


def _read_header(file: Path) -> Json:
    """The fields of a `Point` that a store's file can tell, without loading its arrays."""
    sizes, held, attributes = read_header(file)
    is_bounded = "loss" in held or {"prediction", "label"} <= held
    if not ("mask" in held and {"supersample", "run", "pair"} <= sizes.keys()):
        raise FcmiError(f"{file} is no store: it needs `mask` (supersample, run, pair)")
    if not (is_bounded or "score" in held):
        raise FcmiError(f"{file} has no `loss`, no `score`, and no `prediction` with a `label`")
    settings: Json = {}
    with suppress(TypeError, ValueError):
        settings = redacted(dict(json.loads(attributes.get("settings", "{}"))))
    return {
        "n": sizes["pair"],
        "supersamples": sizes["supersample"],
        "masks": sizes["run"],
        "settings": settings,
        "loss_label": loss_label(settings.get("loss"), "loss" in held),
        "is_bounded": is_bounded,
        "has_classes": "prediction" in held,
        "has_scores": "score" in held,
        "may_have_epochs": "epoch" in sizes,
    }


def _dimensions(headers: list[Json], names: tuple[str, ...]) -> list[tuple[Sweep, list[Any]]]:
    """The settings that tell more stores apart than those before them, with each store's value.

    If two stores of one n are still alike, the last is `store`: the file's name.
    """
    each = [flattened(header["settings"]) for header in headers]
    keys = dict.fromkeys(key for settings in each for key in settings if key not in NOT_SWEPT)
    found: dict[str, list[Any]] = {}
    for key in keys:
        values = [_shown(key, settings.get(key)) for settings in each]
        if _distinct(*found.values(), values) > max(_distinct(*found.values()), 1):
            found[key] = values
    if _distinct(*found.values(), [header["n"] for header in headers]) < len(headers):
        stems = [Path(name).stem for name in names]
        found["store"] = stems if len(set(stems)) == len(stems) else [*names]
    return [
        (Sweep(setting=key, values=(*dict.fromkeys(values),)), values)
        for key, values in found.items()
    ]


def _shown(key: str, value: Any) -> Any:
    is_code = isinstance(value, str) and key.rpartition(".")[2] in NAMES_CODE
    return bare_name(value) if is_code else value


def _distinct(*columns: list[Any]) -> int:
    return len(set(zip(*columns, strict=True)))
