"""A supersample's inputs as one tensor on the device, served in batches by index."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

CROP_PADDING = 4


class Inputs:
    """Pixels are scaled to [0, 1]. `mean` and `std` hold one number, or one a channel.

    With an integer `dtype`, such as token ids need, the values are left as they are.
    """

    def __init__(
        self,
        x: np.ndarray,
        device: str,
        dtype: torch.dtype,
        are_pixels: bool,
        mean: Sequence[float] = (0.0,),
        std: Sequence[float] = (1.0,),
        augment: bool = False,
        resize: int | None = None,
        transform: Callable[[Tensor], Tensor] | None = None,
    ) -> None:
        self.augment, self.resize, self.transform = augment, resize, transform
        self.x = torch.tensor(x, device=device).to(dtype)
        if not dtype.is_floating_point:
            return
        shape = (-1,) + (1,) * (x.ndim - 2)
        centre = torch.tensor(mean, device=device, dtype=dtype).view(shape)
        spread = torch.tensor(std, device=device, dtype=dtype).view(shape)
        self.x.div_(255 if are_pixels else 1).sub_(centre).div_(spread)
        self.black = -centre / spread

    def batch(self, rows: Tensor, training: bool = False) -> Tensor:
        x = self.x.index_select(0, rows)
        if training and self.augment:
            x = flip_and_crop(x, self.black)
        if self.resize:
            x = x.contiguous(memory_format=torch.channels_last)
            x = functional.interpolate(x, (self.resize, self.resize), mode="bilinear")
        return self.transform(x) if training and self.transform else x


def flip_and_crop(images: Tensor, fill: Tensor) -> Tensor:
    """Pad with `fill`, crop back at random and mirror half: one gather for the whole batch."""
    count, _, height, width = images.shape
    device = images.device
    padded = functional.pad(images - fill, (CROP_PADDING,) * 4)
    top, left = torch.randint(2 * CROP_PADDING + 1, (2, count, 1), device=device)
    mirrored = torch.rand(count, 1, device=device) < 0.5
    rows = top + torch.arange(height, device=device)
    columns = left + torch.arange(width, device=device)
    columns = torch.where(mirrored, columns.flip(1), columns)
    image = torch.arange(count, device=device)[:, None, None]
    return padded[image, :, rows[:, :, None], columns[:, None, :]].permute(0, 3, 1, 2) + fill
