"""From the `data` settings of an experiment to its pool."""

import os
from enum import StrEnum
from pathlib import Path

from fcmi.data.archives import read_npz
from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.images import files_in_classes, read_image_folder
from fcmi.data.pool import Pool
from fcmi.data.selection import add_label_noise, keep_classes
from fcmi.data.settings import BuiltInData, Location, OwnData, PoolSettings
from fcmi.errors import FcmiError
from fcmi.files import users_path

WORKING_FOLDER = Location()
FOR_TABLES = (
    "as_frame",
    "text",
    "categories",
    "missing",
    "sheet",
    "header",
    "separator",
    "keep",
    "merged",
)
FOR_IMAGES = ("suffixes", "page", "white")


class Source(StrEnum):
    """The kinds of a user's own data, as messages name them."""

    TABLE = "a table"
    NPZ = "an NPZ file"
    IMAGES = "a folder of images"


NOT_FOR = {
    Source.TABLE: FOR_IMAGES,
    Source.NPZ: FOR_TABLES + FOR_IMAGES,
    Source.IMAGES: ("group", *FOR_TABLES),
}


def load_pool(settings: PoolSettings, location: Location = WORKING_FOLDER) -> Pool:
    """Read the source, keep the chosen classes and add label noise."""
    data = settings.data
    classes = list(data.classes or ())
    if isinstance(data, BuiltInData):
        pool = BUILT_IN[data.name].read(location.folder, location.mirror)
        classes = [class_name(choice, pool.names.tolist()) for choice in classes]
    else:
        pool = _read_own(data, settings.real, settings.needs_label)
    if (classes or data.label_noise) and not len(pool.names):
        raise FcmiError("`classes` and `label_noise` need a label that is one column of classes")
    if classes:
        pool = keep_classes(pool, classes)
    return add_label_noise(pool, data.label_noise, settings.seed) if data.label_noise else pool


def source_of(data: OwnData) -> Source:
    if not (path := data.file).exists():
        raise FcmiError(
            f"{path} does not exist (paths start from the working folder, {Path.cwd()})"
        )
    if path.is_dir():
        return Source.IMAGES
    return Source.NPZ if path.suffix.lower() == ".npz" else Source.TABLE


def files_of(data: OwnData) -> list[Path]:
    """All whose change can change the pool."""
    beside = [users_path(name) for name in (*data.labels, data.group, data.inputs) if name]
    within = files_in_classes(data.file) if data.file.is_dir() else []
    return [file for file in (data.file, *beside, *within) if os.path.isfile(file)]  # noqa: PTH113


def _read_own(data: OwnData, real: bool, needs_label: bool) -> Pool:
    source = source_of(data)
    if given := [key for key in NOT_FOR[source] if key in data.plain()]:
        raise FcmiError(f"`{given[0]}` does not apply to {data.path}, which is {source}")
    if source is Source.IMAGES:
        if real and needs_label:
            raise FcmiError(f"{data.file} is a folder of classes, but the loss needs real targets")
        return read_image_folder(data.file, data.size, data.suffixes, data.page, data.white)
    if source is Source.NPZ:
        return read_npz(data, real, needs_label)
    from fcmi.data.tabular import read_table  # Only tables need pandas and pyarrow.

    return read_table(data, real, needs_label)
