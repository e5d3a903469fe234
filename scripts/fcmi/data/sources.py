"""From the `data` settings of an experiment to its pool."""

from enum import StrEnum
from pathlib import Path

from fcmi.data.archives import read_npz
from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.images import read_image_folder
from fcmi.data.pool import Pool
from fcmi.data.selection import add_label_noise, keep_classes
from fcmi.data.settings import BuiltInData, Location, OwnData, PoolSettings
from fcmi.errors import FcmiError

WORKING_FOLDER = Location()
FOR_TABLES = ("as_frame", "text", "categories", "missing", "sheet")


class Source(StrEnum):
    """The kinds of a user's own data, as messages name them."""

    TABLE = "a table"
    NPZ = "an NPZ file"
    IMAGES = "a folder of images"


NOT_FOR = {Source.TABLE: (), Source.NPZ: FOR_TABLES, Source.IMAGES: ("group", *FOR_TABLES)}


def load_pool(settings: PoolSettings, location: Location = WORKING_FOLDER) -> Pool:
    """Read the source, keep the chosen classes and add label noise."""
    data = settings.data
    classes = list(data.classes or ())
    if isinstance(data, BuiltInData):
        pool = BUILT_IN[data.name].read(location.folder, location.mirror)
        classes = [class_name(choice, pool.names.tolist()) for choice in classes]
    else:
        pool = _read_own(data, settings.real)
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


def _read_own(data: OwnData, real: bool) -> Pool:
    source = source_of(data)
    if given := [key for key in NOT_FOR[source] if key in data.plain()]:
        raise FcmiError(f"`{given[0]}` does not apply to {data.path}, which is {source}")
    if source is Source.IMAGES:
        if real:
            raise FcmiError(f"{data.file} is a folder of classes, but the loss needs real targets")
        return read_image_folder(data.file, data.size)
    if source is Source.NPZ:
        return read_npz(data, real)
    from fcmi.data.tabular import read_table  # Only tables need pandas and pyarrow.

    return read_table(data, real)
