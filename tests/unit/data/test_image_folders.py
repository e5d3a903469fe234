"""One array holds a folder's images, whatever their kinds and order, and nothing else does."""

import struct
import tracemalloc
from itertools import permutations

import numpy as np
import pytest
from PIL import Image

from fcmi.base.errors import FcmiError
from fcmi.data import images
from samples import own_pool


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


@pytest.fixture
def folder(tmp_path):
    """Class `a` is one black pixel. Reads the folder, and gives class `b`'s first pixels."""
    saved(tmp_path, [Image.new("L", (1, 1))])
    (tmp_path / "b").mkdir()

    def read(**options):
        read.pool = own_pool({"path": str(tmp_path)} | options)
        return read.pool.x[1:, :, 0, 0].tolist()

    return read


@pytest.mark.parametrize("suffix", ["jfif", "JPE", "avif", "tga", "pcx", "jp2", "pnm", "dib"])
def test_every_suffix_of_pillows_is_read(folder, tmp_path, suffix):
    Image.new("L", (1, 1), 128).save(tmp_path / f"b/x.{suffix}")
    (tmp_path / "b/notes.pdf").write_text("notes")
    assert folder() == [[128]]
    assert folder.pool.reading["passed_over"] == {".pdf": 1}


@pytest.mark.parametrize("name", ["x.HEIC", "x.dcm", "IMG_1", "x.png.bak"])
def test_an_image_is_not_passed_over_unless_the_suffixes_are_listed(folder, tmp_path, name):
    Image.new("L", (1, 1), 7).save(tmp_path / "b/a.png")
    Image.new("L", (1, 1), 9).save(tmp_path / "b" / name, "PNG")
    with pytest.raises(FcmiError, match=rf"{name} is an image, .* `suffixes`"):
        folder()
    assert folder(suffixes=["png"]) == [[7]]
    assert folder(suffixes=[".png", (tmp_path / name).suffix]) in ([[7], [9]], [[9], [7]])


def test_a_broken_link_is_no_image_to_pass_over(folder, tmp_path):
    (tmp_path / "b/a.png").symlink_to("gone.png")
    with pytest.raises(FcmiError, match=r"a\.png is not a readable image"):
        folder()


@pytest.mark.parametrize("suffix", ["tif", "gif", "png"])
def test_several_pages_need_a_choice(folder, tmp_path, suffix):
    first, *others = (Image.new("L", (1, 1), level) for level in (10, 20, 30))
    first.save(tmp_path / f"b/a.{suffix}", save_all=True, append_images=others)
    for options in ({}, {"page": 4}):
        with pytest.raises(FcmiError, match=r"has 3 pages or frames.* `page`"):
            folder(**options)
    assert folder(page=2) == [[20]]


def test_a_cameras_preview_is_no_page(folder, tmp_path):
    picture, preview = Image.new("RGB", (1, 1), (128,) * 3), Image.new("RGB", (1, 1))
    picture.save(tmp_path / "b/a.jpg", "MPO", save_all=True, append_images=[preview])
    assert folder() == [[128]]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"P6 1 1 65535\n" + struct.pack(">3H", 7, 300, 65535), np.array([7, 300, 65535]) / 65535),
        (b"P6 1 1 1023\n" + struct.pack(">3H", 1, 2, 1023), np.array([1, 2, 1023]) / 1023),
        (b"P3 1 1 4095\n1 # red\n2 4095", np.array([1, 2, 4095]) / 4095),
        (b"P5 1 1 65535\n" + struct.pack(">H", 300), [300 / 65535]),
        (b"P5 1 1 1023\n" + struct.pack(">H", 341), [1 / 3]),
    ],
)
def test_a_deep_ppm_keeps_every_level(folder, tmp_path, content, expected):
    (tmp_path / "b/a.ppm").write_bytes(content)
    np.testing.assert_allclose(folder()[0], expected, rtol=1e-6)


def grey_tiff(bits, pixel, signed=False):
    tags = {256: 1, 257: 1, 258: bits, 259: 1, 262: 1, 273: 8, 279: 4, 339: 1 + signed}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0\x0c\0\0\0" + pixel + struct.pack("<H", len(tags)) + entries + bytes(4)


@pytest.mark.parametrize(("level", "white"), [(3 * 2**30, 2**32), (51, 68), (-3, 4)])
def test_32_bits_need_the_level_of_white(folder, tmp_path, level, white):
    pixel = level.to_bytes(4, "little", signed=level < 0)
    (tmp_path / "b/a.tif").write_bytes(grey_tiff(32, pixel, level < 0))
    with pytest.raises(FcmiError, match=rf"a\.tif holds 32-bit whole numbers, up to {level},"):
        folder()
    assert folder(white=white) == [[level / white]]


def test_white_is_the_largest_level_of_12_bits(folder, tmp_path):
    (tmp_path / "b/a.tif").write_bytes(grey_tiff(12, b"\xff\xf0\0\0"))
    assert folder() == [[1]]


def test_a_deep_tiff_in_which_white_is_zero_is_no_negative(tmp_path):
    tags = [
        (256, 2),
        (257, 1),
        (258, 16),
        (259, 1),
        (262, 0),
        (273, 8),
        (277, 1),
        (278, 1),
        (279, 4),
    ]
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags)
    for name in "ab":
        (tmp_path / name).mkdir()
        start = b"II*\0" + struct.pack("<IHHH", 12, 0, 65535, len(tags))
        (tmp_path / name / "a.tif").write_bytes(start + entries + bytes(4))
    assert own_pool({"path": str(tmp_path)}).x[0].ravel().tolist() == [1, 0]
