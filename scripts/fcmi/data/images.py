"""A pool from a folder that holds one folder of images for each class."""

from pathlib import Path

import numpy as np

from fcmi.data.pool import Pool
from fcmi.errors import FcmiError

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp"}
LARGEST_POOL_BYTES = 16 * 2**30


def image_files(folder: Path) -> list[Path]:
    """The images within the class folders, in a fixed order, without hidden and stray files."""
    classes = [entry for entry in folder.iterdir() if entry.is_dir()]
    files = [file for entry in classes for file in entry.rglob("*")]
    return sorted(
        file
        for file in files
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in file.relative_to(folder).parts)
    )


def read_image_folder(folder: Path, size: int | None) -> Pool:
    """Grey if every image is, otherwise RGB. With `size`, each is cropped square and scaled."""
    files = image_files(folder)
    relative = [file.relative_to(folder) for file in files]
    names, y = np.unique([path.parts[0] for path in relative], return_inverse=True)
    if len(names) < 2:
        raise FcmiError(f"{folder} must hold two or more folders of images, one for each class")
    shape = _pixels(files[0], size).shape
    if len(files) * np.prod(shape) > LARGEST_POOL_BYTES:
        raise FcmiError(f"{folder} would take over 16 GiB of memory: set a smaller `size`")
    x = np.empty((len(files), *shape), np.uint8)
    for index, file in enumerate(files):
        pixels = _pixels(file, size)
        if pixels.shape != shape:
            raise FcmiError(f"{file} and {files[0]} differ in size: set `size` to scale them all")
        x[index] = pixels
    if all((image == image[:1]).all() for image in x):
        x = x[:, :1].copy()
    return Pool(x, y, names, np.array([path.as_posix() for path in relative]))


def _pixels(file: Path, size: int | None) -> np.ndarray:
    from PIL import Image, ImageOps

    try:
        with Image.open(file) as opened:
            if opened.mode.startswith(("I", "F")):
                raise FcmiError(f"{file} has more than 8 bits a channel: convert it, or use NPZ")
            image = ImageOps.exif_transpose(opened).convert("RGB")
    except (OSError, Image.DecompressionBombError) as error:
        raise FcmiError(f"{file} is not a readable image: {error}") from error
    return np.asarray(ImageOps.fit(image, (size, size)) if size else image).transpose(2, 0, 1)
