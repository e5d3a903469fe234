"""The pixels of one image file, upright and at their full depth."""

from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from fcmi.errors import FcmiError


def read_pixels(file: Path, size: int | None) -> np.ndarray:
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
