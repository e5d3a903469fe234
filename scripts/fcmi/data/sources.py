"""From the `data` settings of an experiment to its pool."""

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


def _read_own(data: OwnData, real: bool) -> Pool:
    path = data.file
    if not path.exists():
        raise FcmiError(
            f"{path} does not exist (paths start from the working folder, {Path.cwd()})"
        )
    if path.is_dir():
        if real:
            raise FcmiError(f"{path} is a folder of classes, but the loss needs real targets")
        _refuse(data, "a folder of images", "group", *FOR_TABLES)
        return read_image_folder(path, data.size)
    if path.suffix.lower() == ".npz":
        _refuse(data, "an NPZ file", *FOR_TABLES)
        return read_npz(data, real)
    from fcmi.data.tabular import read_table  # Only tables need pandas and pyarrow.

    return read_table(data, real)


def _refuse(data: OwnData, source: str, *keys: str) -> None:
    if given := [key for key in keys if key in data.plain()]:
        raise FcmiError(f"`{given[0]}` does not apply to {data.path}, which is {source}")
