"""What an experiment's data is, known before any job starts: identity, size and shape."""

import os

from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.images import image_files
from fcmi.data.pool import Label, typed_labels
from fcmi.data.rows import form_of, shape_of
from fcmi.data.settings import BuiltInData, Data, GaussianData, OwnData, PoolSettings
from fcmi.data.sources import load_pool
from fcmi.data.supersamples import GAUSSIAN_FEATURES
from fcmi.errors import FcmiError
from fcmi.files import file_stamp, users_path
from fcmi.records import Record
from fcmi.runs import keys
from fcmi.workflow.planning.findings import Findings


class PoolSummary(Record):
    key: str
    size: int | None = None
    """In examples: rows, or groups. None for generated data, which has no end."""
    shape: tuple[int, ...]
    classes: int
    labels: tuple[Label, ...] = ()
    form: str = "numbers"
    gaps: tuple[str, ...] = ()
    grouped: bool = False
    checksum: str | None = None
    """Of a user's pool. Built-in data is verified against official checksums instead."""


def summarise(data: Data, real: bool, seed: int, findings: Findings) -> PoolSummary:
    if isinstance(data, GaussianData):
        key, classes = keys.gaussian_key(data), data.gaussian.classes
        return PoolSummary(
            key=key, shape=(GAUSSIAN_FEATURES,), classes=classes, labels=(*range(classes),)
        )
    noise_seed = seed if data.label_noise else None
    if isinstance(data, BuiltInData):
        return _built_in(data, noise_seed)
    return _own(data, PoolSettings(data=data, real=real, seed=noise_seed or 0), findings)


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
    beside = [users_path(name) for name in (data.label, data.group) if name]  # May be .npy.
    files = [file for file in (data.file, *beside) if os.path.isfile(file)]  # noqa: PTH113
    files += image_files(data.file) if data.file.is_dir() else []
    stamps = {str(file): file_stamp(file) for file in files}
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
        form=form_of(pool.x),
        gaps=pool.gaps,
        grouped=pool.groups is not None,
        classes=pool.classes,
        checksum=checksum,
    )
