"""From the `data` settings of an experiment to its pool."""

from pathlib import Path

from fcmi.data.arrays import read_npz
from fcmi.data.builtin import BUILT_IN, class_name
from fcmi.data.images import read_image_folder
from fcmi.data.pool import Pool
from fcmi.data.selection import add_label_noise, keep_classes
from fcmi.data.settings import BuiltInData, Location, OwnData, PoolSettings
from fcmi.data.tabular import read_table
from fcmi.errors import FcmiError

WORKING_FOLDER = Location()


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
        return read_image_folder(path, data.size)
    if path.suffix.lower() == ".npz":
        return read_npz(path, data.inputs or "x", data.label or "y", real)
    if data.label is None:
        raise FcmiError(f"{path} is read as a table, so `label` must name its label column")
    return read_table(path, data.label, real, data.ignore or (), data.one_hot or (), data.decimal)
