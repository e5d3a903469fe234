"""One array holds a folder's images, whatever their kinds and order, and nothing else does."""

import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from PIL import Image

from fcmi.data import images
from fcmi.errors import FcmiError


def saved(folder, pictures):
    for index, picture in enumerate(pictures):
        (folder / f"{index:03}").mkdir()
        picture.save(folder / f"{index:03}/a.png")
    return folder


def white_ink():
    picture = Image.new("RGBA", (2, 2), (255, 255, 255, 0))
    picture.putpixel((1, 1), (255, 255, 255, 255))
    return picture


CORNERS = [
    (Image.new("L", (2, 2), 51), [0.2, 0.2, 0.2]),
    (Image.new("RGB", (2, 2), "red"), [1, 0, 0]),
    (Image.new("I;16", (2, 2), 257 * 102), [0.4, 0.4, 0.4]),
    (white_ink(), [0, 0, 0]),
]


@pytest.mark.parametrize("order", list(permutations(range(4), 2)))
def test_the_first_image_does_not_decide_how_the_others_are_read(tmp_path, order):
    pictures, corners = zip(*(CORNERS[index] for index in order), strict=True)
    x = images.read_image_folder(saved(tmp_path, pictures), None).x
    channels, is_deep = 3 if 1 in order else 1, 2 in order
    assert x.shape == (2, channels, 2, 2) and x.dtype == (np.float32 if is_deep else np.uint8)
    expected = np.array(corners)[:, :channels] * (1 if is_deep else 255)
    np.testing.assert_allclose(x[:, :, 0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize("first", ["red", "grey"])
def test_the_pixels_are_held_once(tmp_path, first):
    saved(tmp_path, [Image.new("RGB", (128, 128), colour) for colour in [first] + 99 * ["red"]])
    tracemalloc.start()
    x = images.read_image_folder(tmp_path, None).x
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert x.nbytes == 100 * 3 * 128**2 and peak < 1.25 * x.nbytes


def test_the_limit_counts_the_array_that_all_the_images_need(tmp_path, monkeypatch):
    saved(tmp_path, [picture for picture, _ in CORNERS])
    floats_in_colour = 4 * (3 * 2 * 2) * 4
    monkeypatch.setattr(images, "LARGEST_POOL_BYTES", floats_in_colour)
    assert images.read_image_folder(tmp_path, None).x.nbytes == floats_in_colour
    monkeypatch.setattr(images, "LARGEST_POOL_BYTES", floats_in_colour - 1)
    with pytest.raises(FcmiError, match="set a smaller `size`"):
        images.read_image_folder(tmp_path, None)
