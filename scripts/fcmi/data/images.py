"""A pool from a folder that holds one folder of images for each class."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fcmi.data.pool import Pool
from fcmi.errors import FcmiError

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp"}
LARGEST_POOL_BYTES = 16 * 2**30
GROUNDS = (1.0, 0.0, 0.5)
"""White, black and grey."""
LEAST_CONTRAST = 1 / 16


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
    """Grey if every image is, otherwise RGB. With `size`, each is cropped square and scaled.

    Pixels are bytes or, if any image has more than 8 bits, floats on which white is 1.
    """
    files = image_files(folder)
    relative = [file.relative_to(folder) for file in files]
    names, y = np.unique([path.parts[0] for path in relative], return_inverse=True)
    if len(names) < 2:
        raise FcmiError(f"{folder} must hold two or more folders of images, one for each class")
    images: list[np.ndarray] = []
    for file in files:
        images.append(pixels := _pixels(file, size))
        if pixels.shape[1:] != images[0].shape[1:]:
            raise FcmiError(f"{file} and {files[0]} differ in size: set `size` to scale them all")
        if len(files) * pixels[:3].nbytes > LARGEST_POOL_BYTES:
            raise FcmiError(f"{folder} would take over 16 GiB of memory: set a smaller `size`")
    return Pool(_stacked(images), y, names, np.array([path.as_posix() for path in relative]))


def _stacked(images: list[np.ndarray]) -> np.ndarray:
    """It empties `images` as it goes, so that the pixels are never held twice."""
    ground = _ground([image for image in images if len(image) == 4])
    is_grey = all((image[:3] == image[:1]).all() for image in images)
    dtype = np.result_type(*{image.dtype for image in images})
    x = np.empty((len(images), 1 if is_grey else 3, *images[0].shape[1:]), dtype)
    while images:
        image = images.pop()
        if len(image) == 4 or image.dtype != dtype:
            image = _on_unit_scale(image)
            if len(image) == 4:
                image = image[:3] * image[3] + ground * (1 - image[3])
            image = np.round(255 * image) if dtype == np.uint8 else image
        x[len(images)] = image[: x.shape[1]]
    return x


def _on_unit_scale(image: np.ndarray) -> np.ndarray:
    return image / 255 if image.dtype == np.uint8 else image


def _ground(transparent: list[np.ndarray]) -> float:
    """The first shade against which the ink of every transparent image can be seen."""

    def shows(image: np.ndarray, ground: float) -> bool:
        ink = _on_unit_scale(image[:3, image[3] > 0])
        return not ink.size or np.abs(ink - ground).max() > LEAST_CONTRAST

    return max(GROUNDS, key=lambda ground: sum(shows(image, ground) for image in transparent))


def _pixels(file: Path, size: int | None) -> np.ndarray:
    """(channel, height, width), with one channel or three, or four if some of it is transparent."""

    def fitted(image: Image.Image) -> np.ndarray:
        return np.asarray(ImageOps.fit(image, (size, size)) if size else image)

    try:
        with Image.open(file) as opened:
            if (deep := _deep_channels(file, opened)) is not None:
                return np.stack([fitted(Image.fromarray(channel)) for channel in deep])
            image = ImageOps.exif_transpose(opened)
            if (
                image.has_transparency_data
                and np.asarray(image.convert("RGBA"))[..., 3].min() < 255
            ):
                return fitted(image.convert("RGBA")).transpose(2, 0, 1)
            return fitted(image.convert("RGB")).transpose(2, 0, 1)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise FcmiError(f"{file} is not a readable image: {error}") from error


def _deep_channels(file: Path, opened: Any) -> np.ndarray | None:
    """Floats (channel, height, width), if the image has more than 8 bits a channel."""

    def upright(image: Image.Image) -> np.ndarray:
        return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image), np.float32)).transpose(
            2, 0, 1
        )

    if opened.mode.startswith(("I", "F")):
        values = upright(opened) / (1 if opened.mode == "F" else 65535)
        if not np.isfinite(values).all():
            raise ValueError("it holds NaN or infinity")
        return values
    if not (opened.mode in ("RGB", "RGBA") and opened.tile and ";16" in str(opened.tile[0].args)):
        return None
    layout = np.ravel(np.array(opened.tile[0].args, object))[0]
    if layout[:-1] != f"{opened.mode};16":
        return None
    # Pillow keeps only the high byte of 16-bit colour. Told the other byte order, it keeps the low.
    swapped = layout[:-1] + ("L" if layout.endswith("B") else "B")
    with Image.open(file) as again:
        again.tile = [
            tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:]))
            for tile in list[Any](again.tile)
        ]
        values = (256 * upright(opened) + upright(again)) / 65535
    return values if len(values) == 4 and values[3].min() < 1 else values[:3]
