"""What an experiment's data is, known before any job starts: identity, size and shape."""

import json
import warnings
from pathlib import Path

from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.pool import Label, typed_labels
from fcmi.data.rows import Container, container_of, shape_of
from fcmi.data.settings import BuiltInData, Data, Embedding, GaussianData, OwnData, PoolSettings
from fcmi.data.sources import files_of, load_pool
from fcmi.data.supersamples import GAUSSIAN_FEATURES
from fcmi.errors import FcmiError
from fcmi.files import digest, file_stamp
from fcmi.outputs import Output
from fcmi.pretrained import miscomputed
from fcmi.pretrained.models import by_content
from fcmi.records import Record
from fcmi.runs import keys
from fcmi.workflow import paths
from fcmi.workflow.planning.findings import Findings


class PoolSummary(Record):
    key: str
    size: int | None = None
    """In examples: rows, or groups. None for generated data, which has no end."""
    shape: tuple[int, ...]
    classes: int
    labels: tuple[Label, ...] = ()
    container: Container = Container.NUMBERS
    gaps: tuple[str, ...] = ()
    grouped: bool = False
    checksum: str | None = None
    """Of a user's pool. Built-in data is verified against official checksums instead."""
    reading: str | None = None
    """How a user's file was read, as JSON."""


def summarise(data: Data, returns: Output, seed: int, findings: Findings) -> PoolSummary:
    if isinstance(data, GaussianData):
        key, classes = keys.gaussian_key(data), data.gaussian.classes
        return PoolSummary(
            key=key, shape=(GAUSSIAN_FEATURES,), classes=classes, labels=(*range(classes),)
        )
    noise_seed = seed if data.label_noise else None
    if isinstance(data, BuiltInData):
        return _built_in(data, noise_seed)
    return _own(data, pool_settings(data, returns, noise_seed or 0), findings)


def pool_settings(data: BuiltInData | OwnData, returns: Output, seed: int) -> PoolSettings:
    return PoolSettings(data=data, real=returns.is_real, needs_label=returns.needs_label, seed=seed)


def _built_in(data: BuiltInData, noise_seed: int | None) -> PoolSummary:
    source = BUILT_IN[data.name]
    classes = [class_name(choice, source.names) for choice in data.classes or ()]
    if source.names and (unknown := set(classes) - set(source.names)):
        raise FcmiError(f"classes: {data.name} has no class {min(unknown)!r}: {source.names}")
    # Where the names are known only from the files, the classes are all of one size.
    counts = [source.counts[source.names.index(name) if source.names else 0] for name in classes]
    counts = counts or list(source.counts)
    key = keys.built_in_key(data, classes, noise_seed)
    labels = typed_labels(classes or list(source.names)) or (*range(len(counts)),)
    return PoolSummary(
        key=key, size=sum(counts), shape=source.shape, classes=len(counts), labels=labels
    )


def _own(data: OwnData, settings: PoolSettings, findings: Findings) -> PoolSummary:
    """Keyed by what was read, not by how it was saved. Read again only when a file is touched."""
    stamps = {str(file): file_stamp(file) for file in files_of(data)}
    question = ["pool", settings.plain(), stamps]
    return PoolSummary.of(findings.answer(question, lambda: _read(settings).plain()))


def _read(settings: PoolSettings) -> PoolSummary:
    pool = load_pool(settings)
    checksum = pool.checksum()
    return PoolSummary(
        key=checksum[:16],
        size=len(pool.sizes),
        shape=shape_of(pool.x)[1:],
        labels=pool.labels,
        container=container_of(pool.x),
        gaps=pool.gaps,
        grouped=pool.groups is not None,
        classes=pool.classes,
        checksum=checksum,
        reading=json.dumps(pool.reading) if pool.reading else None,
    )


def embedding_in_keys(embedding: Embedding, pool: PoolSummary, findings: Findings) -> Embedding:
    """What stands for it in the keys of its model and of the features of `pool`."""

    def features(embedding: Embedding) -> Path:
        return Path(paths.FEATURES.format(key=keys.features_key(pool.key, embedding)))

    usual = by_content(embedding)
    if features(corrected := miscomputed.corrected(usual)).exists():
        return corrected
    copy = Path(paths.MODEL.format(key=digest(usual.model)))
    if not (commit := miscomputed.commit_left_by_1_1(copy, features(usual))):
        return usual
    is_text = pool.container != Container.NUMBERS

    def find_out() -> list[bool] | None:
        was_wrong = miscomputed.was_wrong(usual.model, commit, copy, is_text)
        return None if was_wrong is None else [was_wrong]

    answer = findings.answer(["embedded by 1.1", usual.model, commit, is_text], find_out)
    if answer is None:
        warnings.warn(
            f"The features that fcmi 1.1 made with {usual.model} are kept, but only the hub can "
            "say whether they are right. Run once where it can be reached",
            stacklevel=1,
        )
    return corrected if answer == [True] else usual
