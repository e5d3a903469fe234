"""What can be known of a data set without keeping it in memory: its size, shape and classes."""

import json

from fcmi.base.errors import FcmiError
from fcmi.base.records import Record
from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.inputs import Container, container_of, shape_of
from fcmi.data.leakage import refuse_copies
from fcmi.data.pool import Label, typed_labels
from fcmi.data.settings import BuiltInData, GaussianData, PoolSettings
from fcmi.data.sources import load_pool
from fcmi.data.supersamples import GAUSSIAN_FEATURES


class PoolSummary(Record):
    size: int | None = None
    """The number of examples, which are rows or groups. None for generated data."""
    shape: tuple[int, ...]
    classes: int
    labels: tuple[Label, ...] = ()
    container: Container = Container.NUMBERS
    gaps: tuple[str, ...] = ()
    grouped: bool = False
    checksum: str | None = None
    """The checksum of a user's pool. Built-in data is verified against official ones instead."""
    reading: str | None = None
    """How a user's file was read, as JSON."""
    column_checksums: str | None = None


def of_clusters(data: GaussianData) -> PoolSummary:
    classes = data.gaussian.classes
    return PoolSummary(shape=(GAUSSIAN_FEATURES,), classes=classes, labels=(*range(classes),))


def chosen_classes(data: BuiltInData) -> list[str]:
    source = BUILT_IN[data.name]
    classes = [class_name(choice, source.names) for choice in data.classes or ()]
    if source.names and (unknown := set(classes) - set(source.names)):
        raise FcmiError(f"classes: {data.name} has no class {min(unknown)!r}: {source.names}")
    return classes


def of_built_in(data: BuiltInData) -> PoolSummary:
    """It needs none of the data set's files."""
    source, classes = BUILT_IN[data.name], chosen_classes(data)
    # Where the names are known only from the files, the classes are all of one size.
    counts = [source.counts[source.names.index(name) if source.names else 0] for name in classes]
    counts = counts or list(source.counts)
    if noise := data.noise(0):
        noise.check(len(counts))
    labels = typed_labels(classes or list(source.names)) or (*range(len(counts)),)
    return PoolSummary(size=sum(counts), shape=source.shape, classes=len(counts), labels=labels)


def of_files(settings: PoolSettings) -> PoolSummary:
    pool = load_pool(settings)
    if not getattr(settings.data, "allow_copies", True):
        refuse_copies(pool)
    return PoolSummary(
        size=len(pool.sizes),
        shape=shape_of(pool.x)[1:],
        labels=pool.labels,
        container=container_of(pool.x),
        gaps=pool.gaps,
        grouped=pool.groups is not None,
        classes=pool.classes,
        checksum=pool.checksum(),
        reading=json.dumps(pool.reading) if pool.reading else None,
        column_checksums=json.dumps(pool.column_checksums()),
    )
