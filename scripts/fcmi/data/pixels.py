"""The pixels of one image file, upright and at their full depth."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps

from fcmi.errors import FcmiError

NO_PIXELS = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
"""Formats that Pillow only recognises, or hands to another program."""
OF_OTHER_IMAGES = {
    *(".heic", ".heif", ".hif", ".avif", ".jxl", ".dcm", ".dicom", ".nii", ".exr", ".hdr"),
    *(".svg", ".eps", ".wmf", ".emf", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".pam"),
}
"""The suffixes of images that Pillow may not be able to read."""
WITH_ONE_PICTURE = {"MPO", "PSD"}
"""Their further frames are a camera's previews, or the layers that make up the first."""
TAG = ExifTags.Base


def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.OPEN if name not in NO_PIXELS]


def readable_suffixes() -> set[str]:
    formats = {*_formats(), "MPO"}  # JPEG's reader opens it.
    return {suffix for suffix, name in Image.registered_extensions().items() if name in formats}


def is_image(file: Path) -> bool:
    """By its suffix, or by the signature of a common format."""
    if file.suffix.lower() in OF_OTHER_IMAGES or file.name.lower().endswith(".nii.gz"):
        return True
    if not file.is_file():
        return False
    try:
        with Image.open(file, formats=["PNG", "JPEG", "TIFF", "WEBP", "GIF", "BMP", "PPM"]):
            return True
    except (OSError, ValueError):
        return False


def read_pixels(
    file: Path, size: int | None, page: int | None = None, white: float | None = None
) -> np.ndarray:
    """(channel, height, width), with one channel or three, or four if some of it is transparent."""

    def fitted(image: Image.Image) -> np.ndarray:
        return np.asarray(ImageOps.fit(image, (size, size)) if size else image)

    try:
        with Image.open(file, formats=_formats()) as opened:
            _turn_to(opened, page)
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


def _turn_to(opened: Any, page: int | None) -> None:
    """An image of one page is that page, whichever is asked for."""
    if opened.format in WITH_ONE_PICTURE or getattr(opened, "n_frames", 1) == 1:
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
    values[3:] /= largest or 1
    return values if len(values) == 4 and values[3].min() < 1 else values[:3]


def _upright(image: Image.Image) -> np.ndarray:
    return np.atleast_3d(np.asarray(ImageOps.exif_transpose(image))).transpose(2, 0, 1)


def _levels_of_grey(opened: Any) -> tuple[np.ndarray, float | None]:
    """And the largest that the file's depth allows. Floats are kept as they are."""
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
    """Pillow keeps only the high byte of 16 bits. Told the other byte order, it keeps the low."""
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
    """Pillow names it only where it is not that of 8 or 16 bits."""
    args = opened.tile[0].args
    return (65535 if opened.mode == "I" else 255) if isinstance(args, str) else int(args[1])


def _levels_of_ppm(file: Path, opened: Any) -> tuple[np.ndarray, float]:
    """Pillow rounds colour to 8 bits. It stretches grey to 16, whatever the largest level."""
    if opened.mode == "I":
        return _upright(opened), 65535
    body, count = file.read_bytes()[opened.tile[0].offset :], 3 * opened.width * opened.height
    if opened.tile[0].codec_name == "ppm_plain":
        levels = np.array(re.sub(rb"#[^\r\n]*", b"", body).split()[:count]).astype(int)
    else:
        levels = np.frombuffer(body, ">u2", count)
    return levels.reshape(opened.height, -1, 3).transpose(2, 0, 1), _largest_of_ppm(opened)
