"""A pool from a folder that holds one folder of images for each class.

Images are read upright and at their full depth, which Pillow alone would cut to 8 bits.
"""

import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from fcmi.base.errors import FcmiError
from fcmi.data.pool import Pool

LARGEST_POOL_BYTES = 16 * 2**30
BACKGROUNDS = (1.0, 0.0, 0.5)
"""White, black and grey. Transparent images lie on the first that shows the most of them."""
LEAST_CONTRAST = 1 / 16
UNDECODED_FORMATS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
"""Formats that Pillow only recognises, or hands to another program."""
OTHER_IMAGE_SUFFIXES = {
    *(".heic", ".heif", ".hif", ".avif", ".jxl", ".dcm", ".dicom", ".nii", ".exr", ".hdr"),
    *(".svg", ".eps", ".wmf", ".emf", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".pam"),
}
"""The suffixes of images that Pillow may not be able to read."""
SINGLE_PICTURE_FORMATS = {"MPO", "PSD"}
"""Formats whose further frames are a camera's previews, or the layers of the first."""
TAG = ExifTags.Base


def read_image_folder(
    folder: Path,
    size: int | None,
    suffixes: Sequence[str] | None = None,
    page: int | None = None,
    white: float | None = None,
) -> Pool:
    """Read the images as (row, channel, height, width): grey if all are, and otherwise RGB.

    With `size`, each is cropped square and scaled. Pixels are bytes or, if any image has more than
    8 bits, floats on which white is 1.
    """
    files, others = _images_and_others(folder, suffixes)
    read = partial(_read_pixels, size=size, page=page, white=white)
    relative = [file.relative_to(folder) for file in files]
    names, y = np.unique([path.parts[0] for path in relative], return_inverse=True)
    if len(names) < 2:
        raise FcmiError(f"{folder} must hold two or more folders of images, one for each class")
    folders = {
        entry.name for entry in folder.iterdir() if entry.is_dir() and _is_listed(entry.name)
    }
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


def files_in_classes(folder: Path) -> list[Path]:
    """The files within the class folders, in a fixed order, without hidden ones."""
    classes = [entry for entry in folder.iterdir() if entry.is_dir()]
    return sorted(
        file
        for entry in classes
        for file in entry.rglob("*")
        if not file.is_dir() and all(map(_is_listed, file.relative_to(folder).parts))
    )


def _is_listed(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _images_and_others(
    folder: Path, suffixes: Sequence[str] | None
) -> tuple[list[Path], list[Path]]:
    """The files to read and those to pass over. Only `suffixes` can put an image among those."""
    given = {f".{suffix.lower().lstrip('.')}".rstrip(".") for suffix in suffixes or ()}
    wanted, files = given or _readable_suffixes(), files_in_classes(folder)
    others = [file for file in files if file.suffix.lower() not in wanted]
    if not given and (image := next(filter(_is_image, others), None)):
        raise FcmiError(
            f"{image} is an image, but {image.suffix or 'no suffix'} names no format that is read. "
            "Convert it to PNG, or list the suffixes to read in `suffixes`"
        )
    return [file for file in files if file.suffix.lower() in wanted], others


def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.OPEN if name not in UNDECODED_FORMATS]


def _readable_suffixes() -> set[str]:
    formats = {*_formats(), "MPO"}  # JPEG's reader opens it.
    return {suffix for suffix, name in Image.registered_extensions().items() if name in formats}


def _is_image(file: Path) -> bool:
    """Whether a file has an image's suffix, or the signature of a common image format."""
    if file.suffix.lower() in OTHER_IMAGE_SUFFIXES or file.name.lower().endswith(".nii.gz"):
        return True
    if not file.is_file():
        return False
    try:
        with Image.open(file, formats=["PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP", "PPM"]):
            return True
    except (OSError, ValueError):
        return False


@dataclass(frozen=True)
class _Layout:
    """The smallest array layout that holds all the images seen so far."""

    extent: tuple[int, ...]
    channels: int = 1
    dtype: type = np.uint8
    visible: tuple[int, ...] = (0,) * len(BACKGROUNDS)
    """For each background, how many transparent images have ink that can be seen against it."""

    @property
    def background(self) -> float:
        return BACKGROUNDS[self.visible.index(max(self.visible))]

    @property
    def image_bytes(self) -> int:
        return self.channels * math.prod(self.extent) * np.dtype(self.dtype).itemsize

    def stores_like(self, other: "_Layout") -> bool:
        return replace(self, visible=other.visible) == other and self.background == other.background

    def widened_for(self, image: np.ndarray) -> "_Layout":
        is_grey = self.channels == 1 and (image[:3] == image[:1]).all()
        dtype, visible = np.promote_types(self.dtype, image.dtype).type, self.visible
        if len(image) == 4:
            visible = tuple(
                n + _is_visible_on(image, g) for n, g in zip(visible, BACKGROUNDS, strict=True)
            )
        return _Layout(self.extent, 1 if is_grey else 3, dtype, visible)

    def converted(self, image: np.ndarray) -> np.ndarray:
        if len(image) == 4 or image.dtype != self.dtype:
            image = _on_unit_scale(image)
            if len(image) == 4:
                image = image[:3] * image[3] + self.background * (1 - image[3])
            image = np.round(255 * image) if self.dtype == np.uint8 else image
        return image[: self.channels]


def _stacked(
    folder: Path, files: list[Path], read: Callable[[Path], np.ndarray], layout: _Layout
) -> tuple[np.ndarray, _Layout]:
    """The images in `layout`, and the layout that they need. The array is whole if the two agree.

    Each image goes straight into the array: a list of them would double the memory, as the
    allocator keeps what such a list frees.
    """
    _check_memory(folder, len(files), layout)
    x: np.ndarray = np.empty((len(files), layout.channels, *layout.extent), layout.dtype)
    needed = _Layout(layout.extent)
    for row, file in enumerate(files):
        image = read(file)
        if image.shape[1:] != layout.extent:
            raise FcmiError(f"{file} and {files[0]} differ in size: set `size` to scale them all")
        needed = needed.widened_for(image)
        _check_memory(folder, len(files), needed)
        if np.can_cast(image.dtype, x.dtype):
            x[row] = layout.converted(image)
    return x, needed


def _check_memory(folder: Path, images: int, layout: _Layout) -> None:
    if images * layout.image_bytes > LARGEST_POOL_BYTES:
        raise FcmiError(f"{folder} would take over 16 GiB of memory: set a smaller `size`")


def _on_unit_scale(image: np.ndarray) -> np.ndarray:
    return image / 255 if image.dtype == np.uint8 else image


def _is_visible_on(transparent: np.ndarray, background: float) -> bool:
    ink = _on_unit_scale(transparent[:3, transparent[3] > 0])
    return bool(not ink.size or np.abs(ink - background).max() > LEAST_CONTRAST)


def _read_pixels(
    file: Path, size: int | None, page: int | None = None, white: float | None = None
) -> np.ndarray:
    """One image as (channel, height, width): grey, RGB, or RGBA if some of it is transparent."""

    def fitted(image: Image.Image) -> np.ndarray:
        return np.asarray(ImageOps.fit(image, (size, size)) if size else image)

    try:
        with Image.open(file, formats=_formats()) as opened:
            _seek_page(opened, page)
            if (deep := _deep_channels(file, opened, white)) is not None:
                return np.stack([fitted(Image.fromarray(channel)) for channel in deep])
            image = ImageOps.exif_transpose(opened)
            if (
                image.has_transparency_data
                and np.asarray(image.convert("RGBA"))[..., 3].min() < 255
            ):
                return fitted(image.convert("RGBA")).transpose(2, 0, 1)
            return fitted(image.convert("RGB")).transpose(2, 0, 1)
    except FcmiError as error:
        raise FcmiError(f"{file} {error}") from None
    except Exception as error:  # Each of Pillow's decoders has its own errors.
        raise FcmiError(f"{file} is not a readable image: {error}") from error


def _seek_page(opened: Any, page: int | None) -> None:
    """Seek to `page` of an image file. A file of one page gives it, whichever is asked for."""
    if opened.format in SINGLE_PICTURE_FORMATS or getattr(opened, "n_frames", 1) == 1:
        return
    pages = list(range(opened.n_frames))
    if opened.format == "TIFF":
        pages = [frame for frame in pages if not _is_thumbnail(opened, frame)] or [0]
    if len(pages) > 1 and not 0 < (page or 0) <= len(pages):
        raise FcmiError(f"has {len(pages)} pages or frames. Split it, or set `page` to one of them")
    opened.seek(pages[page - 1 if page and len(pages) > 1 else 0])


def _is_thumbnail(tiff: Any, frame: int) -> bool:
    tiff.seek(frame)
    return bool(tiff.tag_v2.get(TAG.NewSubfileType, 0) & 1)


def _deep_channels(file: Path, opened: Any, white: float | None) -> np.ndarray | None:
    """Floats (channel, height, width) on which white is 1, if a channel has more than 8 bits."""
    largest: float | None
    if opened.format == "PPM" and opened.mode in ("I", "RGB") and _largest_of_ppm(opened) > 255:
        values, largest = _levels_of_ppm(file, opened)
    elif opened.mode.startswith(("I", "F")):
        values, largest = _levels_of_grey(opened)
    elif (colour := _levels_of_colour(file, opened)) is not None:
        values, largest = colour, 65535
    else:
        return None
    if not (scale := white or largest):
        raise FcmiError(
            f"holds 32-bit whole numbers, up to {values.max():.0f}, which do not say what is "
            "white. Set `white`, such as to 255, 65535 or 4294967295"
        )
    if not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinity")
    values = values.astype(np.float32)
    values[:3] /= scale
    if getattr(opened, "tag_v2", {}).get(TAG.PhotometricInterpretation) == 0:
        values = 1 - values  # White is zero, which Pillow allows for only up to 8 bits.
    values[3:] /= largest or 1
    return values if len(values) == 4 and values[3].min() < 1 else values[:3]


def _upright(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image))).transpose(2, 0, 1)


def _levels_of_grey(opened: Any) -> tuple[np.ndarray, float | None]:
    """A grey image's levels, and the level of white if its bit depth says what that is."""
    tags = dict(getattr(opened, "tag_v2", {}))
    bits = np.ravel(tags.get(TAG.BitsPerSample, 32 if opened.mode == "I" else 16))[0]
    levels = _upright(opened)
    if opened.mode == "F":
        return levels, 1
    if bits < 32:
        return levels, 2 ** int(bits) - 1
    is_signed = opened.format != "TIFF" or np.ravel(tags.get(TAG.SampleFormat, 1))[0] == 2
    return levels if is_signed else levels.view(np.uint32), None  # Pillow takes all for signed.


def _levels_of_colour(file: Path, opened: Any) -> np.ndarray | None:
    """The levels of a 16-bit colour image, or None for any other image.

    Pillow keeps only the high byte. Told that the byte order is the other one, it keeps the low.
    """
    if not (opened.mode in ("RGB", "RGBA") and opened.tile and ";16" in str(opened.tile[0].args)):
        return None
    layout = np.ravel(np.array(opened.tile[0].args, object))[0]
    if layout[:-1] != f"{opened.mode};16":
        return None
    swapped = layout[:-1] + ("L" if layout.endswith("B") else "B")
    with Image.open(file) as again:
        again.seek(opened.tell())
        again.tile = [
            tile._replace(args=swapped if isinstance(tile.args, str) else (swapped, *tile.args[1:]))
            for tile in list[Any](again.tile)
        ]
        return 256 * _upright(opened).astype(np.float32) + _upright(again)


def _largest_of_ppm(opened: Any) -> int:
    """A PPM file's largest level, which Pillow reports only if it is not 255 or 65535."""
    args = opened.tile[0].args
    return (65535 if opened.mode == "I" else 255) if isinstance(args, str) else int(args[1])


def _levels_of_ppm(file: Path, opened: Any) -> tuple[np.ndarray, float]:
    """A deep PPM file's levels, and white. Pillow cuts colour to 8 bits and scales grey to 16."""
    if opened.mode == "I":
        return _upright(opened), 65535
    body, count = file.read_bytes()[opened.tile[0].offset :], 3 * opened.width * opened.height
    if opened.tile[0].codec_name == "ppm_plain":
        levels = np.array(re.sub(rb"#[^\r\n]*", b"", body).split()[:count]).astype(int)
    else:
        levels = np.frombuffer(body, ">u2", count)
    return levels.reshape(opened.height, -1, 3).transpose(2, 0, 1), _largest_of_ppm(opened)
