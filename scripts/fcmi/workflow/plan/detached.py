"""Experiments whose data or code is absent. Their stores still give every figure and table."""

import json
from dataclasses import dataclass, fields
from pathlib import Path, PurePath

from fcmi.base.errors import FcmiError
from fcmi.base.files import users_path
from fcmi.base.headers import read_header
from fcmi.base.records import Json, flattened
from fcmi.base.redaction import redacted
from fcmi.data.settings import OwnData
from fcmi.learners.usercode import split_reference
from fcmi.runs.keys import Training
from fcmi.workflow.plan.points import Point, TrainedPoint
from fcmi.workflow.plan.variants import Variant


@dataclass(frozen=True, eq=False)
class DetachedPoint(Point):
    """A point that cannot be trained here. Its store is only read."""

    absent: str
    """A file that the experiment's training needs."""


def detached(points: list[TrainedPoint]) -> list[Point] | None:
    """The points without their training, if a file for that is absent and some store is here."""
    stored = [point for point in points if Path(point.store).is_file()]
    variants = {point.variant.label: point.variant for point in points if stored}.values()
    absent = [file for v in variants for file in (*_absent_data(v), *_absent_code(v))]
    if not absent:
        return None
    for point in stored:
        if difference := _difference(point):
            raise FcmiError(
                f"experiments.{point.experiment}: {absent[0]} does not exist (paths start from the "
                f"working folder), and {point.store} cannot stand in: it differs in {difference}"
            )
    names = [field.name for field in fields(Point)]
    return [DetachedPoint(**{k: getattr(p, k) for k in names}, absent=absent[0]) for p in points]


def _absent_data(variant: Variant) -> list[str]:
    data = variant.settings.data
    return [data.path] if isinstance(data, OwnData) and not data.file.exists() else []


def _absent_code(variant: Variant) -> list[str]:
    """Of the files that the learner and the loss name. A module may lie in another environment."""
    learner, loss = variant.settings.learner, variant.settings.loss
    references = filter(None, [*learner.references(), loss.function])
    sources = [split_reference(reference)[0] for reference in references]
    files = [*(source for source in sources if source.endswith(".py")), *learner.files_read()]
    return [file for file in files if not users_path(file).exists()]


def _difference(point: TrainedPoint) -> str | None:
    """The first thing, of those that can be checked here, in which a store is not the config's."""
    variant, settings = point.variant, point.variant.settings
    sizes, _, recorded = read_header(point.store)
    described = settings.described(settings.learner, point.n, "", (), settings.data)
    wanted = flattened(json.loads(described.settings))
    found = flattened(redacted(json.loads(recorded.get("settings", "{}"))))
    if isinstance(settings.data, OwnData) and settings.data.file.is_absolute():
        for each in (wanted, found):  # How its folder is recorded depends on the working folder.
            each["data.path"] = PurePath(each.get("data.path", "")).name
    wanted |= {"n": point.n, "supersamples": point.supersamples}
    found |= {"n": sizes.get("pair"), "supersamples": sizes.get("supersample")}
    if not _absent_code(variant) and (variant.code.texts or variant.loss_code.texts):
        wanted |= _fingerprints(variant)
        found |= {key: recorded.get(key) for key in _fingerprints(variant)}
    return next((f"`{k}`" for k in wanted | found if wanted.get(k) != found.get(k)), None)


def _fingerprints(variant: Variant) -> Json:
    """The attributes by which a store shows the user's code. They depend on no data."""
    settings = variant.settings
    training = Training.declared(settings, settings.learner, variant.code, "", settings.data)
    return {
        "code_fingerprint": training.code,
        "measure_fingerprints": training.measures and json.dumps(training.measures),
        "loss_fingerprint": variant.loss_code.fingerprint if settings.loss.function else None,
    }
