"""Files that are easy to misread, and the other formats of a table."""

import struct
import sys
import unicodedata
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import sparse

import fcmi
from fcmi.base.errors import FcmiError
from fcmi.data.pool import Pool
from loops import people
from project import ROOT
from samples import own_pool, random_store

FAILING = ROOT / "tests/data/failing"
SURVEY = {"path": str(FAILING / "survey.csv"), "label": "outcome"}
NAN = np.nan


@pytest.fixture
def table(tmp_path):
    def read(content, **options):
        (tmp_path / "a.csv").write_text(content)
        return own_pool({"path": str(tmp_path / "a.csv"), "label": "y"} | options)

    return read


def labels(pool):
    return pool.names[pool.y].tolist()


def test_the_survey_as_a_frame():
    pool = own_pool(SURVEY | {"as_frame": True})
    assert "".join(labels(pool)) == "+--+-+-+"
    assert pool.x.isna().sum().to_dict() == {
        "age": 1,
        "income": 2,
        "region": 1,
        "smoker": 1,
        "note": 1,
    }
    assert pool.x["region"].dropna().tolist() == ["NA", "EU", "AS", "NA", "EU", "AS", "EU"]
    assert (pool.x["income"].sum(), pool.x["note"][2]) == (353_500, "moved twice, rents")


def test_the_survey_as_numbers():
    pool = own_pool(SURVEY | {"ignore": ["note"], "one_hot": ["region"]})
    expected = [[34, 52000, 1, 0, 0, 1], [62, 70500, 0, NAN, NAN, NAN], [38, NAN, 1, 1, 0, 0]]
    np.testing.assert_array_equal(pool.x[[0, 5, 6]], expected)
    assert pool.gaps == ("'age'", "'income'", "'smoker'", "'region'")


def test_codes_are_not_merged(table):
    pool = own_pool({"path": str(FAILING / "codes.csv"), "label": "code"})
    assert pool.names.tolist() == ["01", "1", "9007199254740992", "9007199254740993"]
    large = table(f"a,y\n1,{2**53}\n2,{2**53 + 1}\n3,{10**30}\n4,{10**30 + 1}\n")
    assert large.classes == 4 and table(f"a,y\n1,{2**53}\n2,{2**53 + 1}\n").classes == 2
    frame = table(f"a,b,y\n01,{2**53 + 1},p\n1,,q\n", as_frame=True).x
    assert (frame["a"].tolist(), frame["b"][0]) == (["01", "1"], 2**53 + 1)
    assert table("a,g,y\n1,1.1,p\n2,1.10,q\n", group="g").groups.tolist() == ["1.1", "1.10"]


@pytest.mark.parametrize("cells", ["NA EU AS", "- + 0", "null alternative"])
def test_a_label_that_fits_the_others_is_a_class(table, cells):
    assert labels(table("a,y\n" + "".join(f"1,{c}\n" for c in cells.split()))) == cells.split()


@pytest.mark.parametrize("cells", ["NA yes no", "NA 1 2", "- cat dog", "? M F"])
def test_a_label_that_may_mark_a_gap_needs_a_decision(table, cells):
    text = "a,y\n" + "".join(f"1,{cell}\n" for cell in cells.split())
    with pytest.raises(FcmiError, match="line 2, column 'y': the value is missing"):
        table(text)
    assert labels(table(text, missing=[])) == cells.split()


def test_a_typo_does_not_turn_numbers_into_text(table):
    text = "a,y\n" + "1,p\n2,q\n" * 3 + "3o,p\n"
    with pytest.raises(FcmiError, match="line 8, column 'a': '3o' is not a number"):
        table(text, as_frame=True)
    assert table(text, as_frame=True, text=["a"]).x["a"].tolist()[-2:] == ["2", "3o"]
    assert np.isnan(table(text, missing=["3o"]).x[-1, 0])


@pytest.mark.parametrize("mark", " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'")
def test_spaced_thousands_do_not_turn_numbers_into_text(table, mark):
    text = f"a;y\n12{mark}500;p\n1{mark}300{mark}000;q\n900;p\n"
    with pytest.raises(FcmiError, match=r"line 2, column 'a': .* marks between its thousands"):
        table(text, as_frame=True)
    assert table(text, as_frame=True, text=["a"]).x["a"].tolist()[-1] == "900"


def test_a_line_that_was_cut_off_is_not_read_as_gaps(table):
    with pytest.raises(FcmiError, match=r"line 3, column 'b': .* too few cells"):
        table("y,a,b\np,1,2\nq,3")
    assert table("y,a,b\np,1,2\nq,3", ignore=["b"]).x.tolist() == [[1], [3]]


def test_text_over_several_lines(table):
    assert table('t,y\n"one,\n""two""",p\nthree,q\n', text=["t"]).x == ['one,\n"two"', "three"]


def test_names_match_in_any_unicode_form(table, tmp_path):
    apart, whole = (unicodedata.normalize(form, "été") for form in ("NFD", "NFC"))
    pool = table(f"a,{apart}\n1,{apart}\n2,{whole}\n3,b\n", label=whole, classes=[whole, "b"])
    assert pool.y.tolist() == [0, 0, 1]
    np.savez(tmp_path / "a.npz", x=[1, 2], **{apart: [0, 1]})
    assert own_pool({"path": str(tmp_path / "a.npz"), "label": whole}).classes == 2


@pytest.mark.parametrize(
    "options",
    [
        {"ignore": ["note"], "one_hot": ["region"]},
        {"text": ["note"], "ignore": ["age", "visits", "region"]},
    ],
)
def test_a_table_is_the_same_pool_in_every_format(tmp_path, options):
    frame = people()[0].assign(y=people()[1])
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    with pd.ExcelWriter(tmp_path / "a.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"About": ["A survey"]}).to_excel(book, sheet_name="Notes")
        frame.to_excel(book, index=False, startrow=2, startcol=1)
        book.sheets["Sheet1"]["A1"] = "People, 2026"
    pools = [own_pool({"path": str(file), "label": "Y"} | options) for file in tmp_path.iterdir()]
    assert len(pools) == 3 and len({pool.checksum() for pool in pools}) == 1


def test_parquet_keeps_its_types_and_a_pool_file_keeps_a_frame(tmp_path):
    frame, y = people()
    frame.assign(y=y).to_parquet(tmp_path / "a.parquet")
    own_pool({"path": str(tmp_path / "a.parquet"), "label": "y", "as_frame": True}).write(
        tmp_path / "b"
    )
    pd.testing.assert_frame_equal(Pool.read(tmp_path / "b").x, frame)


def test_a_spreadsheet_names_its_sheets_rows_and_missing_reader(tmp_path, monkeypatch):
    data = {"path": str(tmp_path / "a.xlsx"), "label": "y"}
    with pd.ExcelWriter(data["path"]) as book:
        for sheet in ("One", "Two"):
            pd.DataFrame({"a": [1, "x"], "y": [0, 1]}).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(FcmiError, match=r"the sheets \['One', 'Two'\] all have"):
        own_pool(data)
    with pytest.raises(FcmiError, match="row 3, column 'a': 'x' is not a number"):
        own_pool(data | {"sheet": "two"})
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(FcmiError, match="pip install openpyxl"):
        own_pool(data)


def test_a_sparse_archive_with_its_labels_within_or_beside(tmp_path):
    matrix, y = sparse.random_array((6, 9), density=0.3, format="csc", rng=0), np.arange(6) % 2
    sparse.save_npz(tmp_path / "x.npz", matrix)
    np.save(tmp_path / "y.npy", y)
    np.savez(tmp_path / "both.npz", **np.load(tmp_path / "x.npz"), y=y)
    for data in ({"path": "x.npz", "label": "y.npy"}, {"path": "both.npz"}):
        pool = own_pool({key: str(tmp_path / name) for key, name in data.items()})
        assert (pool.x != matrix).nnz == 0 and pool.y.tolist() == y.tolist()


def test_black_ink_on_a_transparent_ground():
    pool = own_pool({"path": str(FAILING / "ink")})
    alpha = [np.asarray(Image.open(FAILING / "ink" / name))[..., 3] for name in pool.origin]
    np.testing.assert_array_equal(pool.x[:, 0], 255 - np.array(alpha))


@pytest.mark.parametrize(("inks", "ground"), [((255, 255), 0), ((0, 255), 128)])
def test_no_ink_vanishes_into_its_ground(tmp_path, inks, ground):
    for name, ink in zip("ab", inks, strict=True):
        (tmp_path / name).mkdir()
        Image.fromarray(np.array([[[ink, 255], [ink, 0]]], np.uint8)).save(
            tmp_path / name / "0.png"
        )
    assert own_pool({"path": str(tmp_path)}).x[:, 0, 0].tolist() == [[ink, ground] for ink in inks]


def test_16_bit_scans_keep_every_level():
    pool = own_pool({"path": str(FAILING / "scans")})
    levels = [np.asarray(Image.open(FAILING / "scans" / name)) for name in pool.origin]
    np.testing.assert_array_equal(np.round(pool.x[:, 0] * 65535), levels)
    assert own_pool({"path": str(FAILING / "scans"), "size": 3}).x.std((1, 2, 3)).all()


def test_16_bit_colour_beside_8_bit(tmp_path):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    for name in "ab":
        (tmp_path / name).mkdir()
    header, row = (
        struct.pack(">IIBBBBB", 1, 1, 16, 2, 0, 0, 0),
        struct.pack(">BHHH", 0, 7, 300, 65535),
    )
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(row)) + chunk(b"IEND", b"")
    (tmp_path / "a/0.png").write_bytes(b"\x89PNG\r\n\x1a\n" + chunks)
    Image.new("RGB", (1, 1), (0, 1, 255)).save(tmp_path / "b/0.png")
    levels = np.round(own_pool({"path": str(tmp_path)}).x[:, :, 0, 0] * 65535)
    assert levels.tolist() == [[7, 300, 65535], [0, 257, 65535]]


def test_a_half_written_store_is_refused_with_its_unwritten_runs():
    with pytest.raises(
        FcmiError, match=r"half_written\.nc: .*never written: runs 2, 3 of supersample 0"
    ):
        fcmi.read_store(FAILING / "half_written.nc")


@pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_the_fill_value_of_every_type_is_refused(kind):
    from netCDF4 import default_fillvals

    store = random_store(0)
    store["prediction"] = store["prediction"].astype(kind)
    store["prediction"].values[1, 4, 5:] = default_fillvals[kind]
    with pytest.raises(FcmiError, match="never written: run 4 of supersample 1"):
        fcmi.bounds(store)
