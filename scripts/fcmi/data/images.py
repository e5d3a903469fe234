"""A pool from a folder that holds one folder of images for each class."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fcmi.data.pixels import read_pixels
from fcmi.data.pool import Pool
from fcmi.errors import FcmiError

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp"}
LARGEST_POOL_BYTES = 16 * 2**30
GROUNDS = (1.0, 0.0, 0.5)
"""White, black and grey. Transparent images lie on the first that shows the most of them."""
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
    # The first image suggests the layout. If a later one needs another, all are read again.
    first = read_pixels(files[0], size)
    guess = _Layout(first.shape[1:]).widened_for(first)
    x, layout = _stacked(folder, files, size, guess)
    if not layout.stores_like(guess):
        del x
        x, _ = _stacked(folder, files, size, layout)
    return Pool(x, y, names, np.array([path.as_posix() for path in relative]))


@dataclass(frozen=True)
class _Layout:
    """The narrowest form that holds all the images seen so far."""

    extent: tuple[int, ...]
    channels: int = 1
    dtype: type = np.uint8
    shown: tuple[int, ...] = (0,) * len(GROUNDS)
    """For each ground, how many transparent images have ink that can be seen against it."""

    @property
    def ground(self) -> float:
        return GROUNDS[self.shown.index(max(self.shown))]

    @property
    def image_bytes(self) -> int:
        return self.channels * math.prod(self.extent) * np.dtype(self.dtype).itemsize

    def stores_like(self, other: "_Layout") -> bool:
        return replace(self, shown=other.shown) == other and self.ground == other.ground

    def widened_for(self, image: np.ndarray) -> "_Layout":
        is_grey = self.channels == 1 and (image[:3] == image[:1]).all()
        dtype, shown = np.promote_types(self.dtype, image.dtype).type, self.shown
        if len(image) == 4:
            shown = tuple(n + _shows(image, g) for n, g in zip(shown, GROUNDS, strict=True))
        return _Layout(self.extent, 1 if is_grey else 3, dtype, shown)

    def converted(self, image: np.ndarray) -> np.ndarray:
        if len(image) == 4 or image.dtype != self.dtype:
            image = _on_unit_scale(image)
            if len(image) == 4:
                image = image[:3] * image[3] + self.ground * (1 - image[3])
            image = np.round(255 * image) if self.dtype == np.uint8 else image
        return image[: self.channels]


def _stacked(
    folder: Path, files: list[Path], size: int | None, layout: _Layout
) -> tuple[np.ndarray, _Layout]:
    """The images in `layout`, and the layout that they need. The array is whole if the two agree.

    Each image goes straight into the array: a list of them would double the memory, as the
    allocator keeps what such a list frees.
    """
    _check_room(folder, len(files), layout)
    x: np.ndarray = np.empty((len(files), layout.channels, *layout.extent), layout.dtype)
    needed = _Layout(layout.extent)
    for row, file in enumerate(files):
        image = read_pixels(file, size)
        if image.shape[1:] != layout.extent:
            raise FcmiError(f"{file} and {files[0]} differ in size: set `size` to scale them all")
        needed = needed.widened_for(image)
        _check_room(folder, len(files), needed)
        if np.can_cast(image.dtype, x.dtype):
            x[row] = layout.converted(image)
    return x, needed


def _check_room(folder: Path, images: int, layout: _Layout) -> None:
    if images * layout.image_bytes > LARGEST_POOL_BYTES:
        raise FcmiError(f"{folder} would take over 16 GiB of memory: set a smaller `size`")


def _on_unit_scale(image: np.ndarray) -> np.ndarray:
    return image / 255 if image.dtype == np.uint8 else image


def _shows(transparent: np.ndarray, ground: float) -> bool:
    ink = _on_unit_scale(transparent[:3, transparent[3] > 0])
    return bool(not ink.size or np.abs(ink - ground).max() > LEAST_CONTRAST)
