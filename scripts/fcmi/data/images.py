"""A pool from a folder that holds one folder of images for each class."""

import math
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from fcmi.data.pixels import is_image, read_pixels, readable_suffixes
from fcmi.data.pool import Pool
from fcmi.errors import FcmiError

LARGEST_POOL_BYTES = 16 * 2**30
GROUNDS = (1.0, 0.0, 0.5)
"""White, black and grey. Transparent images lie on the first that shows the most of them."""
LEAST_CONTRAST = 1 / 16


def files_in_classes(folder: Path) -> list[Path]:
    """The files within the class folders, in a fixed order, without hidden ones."""
    classes = [entry for entry in folder.iterdir() if entry.is_dir()]
    return sorted(
        file
        for entry in classes
        for file in entry.rglob("*")
        if not file.is_dir() and all(map(_is_shown, file.relative_to(folder).parts))
    )


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _images_and_others(
    folder: Path, suffixes: Sequence[str] | None
) -> tuple[list[Path], list[Path]]:
    """An image is passed over only if the user's own `suffixes` leave it out."""
    given = {f".{suffix.lower().lstrip('.')}".rstrip(".") for suffix in suffixes or ()}
    wanted, files = given or readable_suffixes(), files_in_classes(folder)
    others = [file for file in files if file.suffix.lower() not in wanted]
    if not given and (image := next(filter(is_image, others), None)):
        raise FcmiError(
            f"{image} is an image, but {image.suffix or 'no suffix'} names no format that is read. "
            "Convert it to PNG, or list the suffixes to read in `suffixes`"
        )
    return [file for file in files if file.suffix.lower() in wanted], others


def read_image_folder(
    folder: Path,
    size: int | None,
    suffixes: Sequence[str] | None = None,
    page: int | None = None,
    white: float | None = None,
) -> Pool:
    """Grey if every image is, otherwise RGB. With `size`, each is cropped square and scaled.

    Pixels are bytes or, if any image has more than 8 bits, floats on which white is 1.
    """
    files, others = _images_and_others(folder, suffixes)
    read = partial(read_pixels, size=size, page=page, white=white)
    relative = [file.relative_to(folder) for file in files]
    names, y = np.unique([path.parts[0] for path in relative], return_inverse=True)
    if len(names) < 2:
        raise FcmiError(f"{folder} must hold two or more folders of images, one for each class")
    folders = {entry.name for entry in folder.iterdir() if entry.is_dir() and _is_shown(entry.name)}
    if empty := sorted(folders - set(names)):
        warnings.warn(f"{folder}: {empty} hold no image, and so are no classes", stacklevel=4)
    # The first image suggests the layout. If a later one needs another, all are read again.
    first = read(files[0])
    guess = _Layout(first.shape[1:]).widened_for(first)
    x, layout = _stacked(folder, files, read, guess)
    if not layout.stores_like(guess):
        del x
        x, _ = _stacked(folder, files, read, layout)
    counts = {
        kind: dict(Counter(file.suffix.lower() for file in listed))
        for kind, listed in (("read", files), ("passed_over", others))
    }
    origin = np.array([path.as_posix() for path in relative])
    return Pool(x, y, names, origin, reading={"format": "images", **counts})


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
    folder: Path, files: list[Path], read: Callable[[Path], np.ndarray], layout: _Layout
) -> tuple[np.ndarray, _Layout]:
    """The images in `layout`, and the layout that they need. The array is whole if the two agree.

    Each image goes straight into the array: a list of them would double the memory, as the
    allocator keeps what such a list frees.
    """
    _check_room(folder, len(files), layout)
    x: np.ndarray = np.empty((len(files), layout.channels, *layout.extent), layout.dtype)
    needed = _Layout(layout.extent)
    for row, file in enumerate(files):
        image = read(file)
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
