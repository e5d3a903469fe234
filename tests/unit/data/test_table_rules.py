"""Where a table could be read in two ways: the rule, the setting that overrides it, the record."""

import gzip
import re
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from fcmi.base.errors import FcmiError
from fcmi.base.validation import validated
from fcmi.data import formats
from fcmi.data.settings import OwnData
from fcmi.data.sources import labels_and_groups
from samples import own_pool

FRAME = pd.DataFrame({"a": [1.25, -999, 3], "b": [4, 5, 6], "y": ["p", "q", "p"]})
X = FRAME[["a", "b"]].to_numpy().tolist()


@pytest.fixture(autouse=True)
def within(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, content=None, real=False, needs_label=True, **options):
    if content is not None:
        with open(path, "w") as stream:  # noqa: PTH123
            stream.write(content)
    data = {key: v for key, v in ({"path": path, "label": "y"} | options).items() if v is not None}
    return own_pool(validated(OwnData, data).plain(), real, needs_label=needs_label)


@pytest.mark.parametrize(
    ("content", "label"),
    [
        ("1.5,0\n2.5,1\n3.5,1\n4.5,0\n", 1),
        ("1.5,0\n2.5,1\n3.5,1\n4.5,0\n", 0),
        ("1.5;iris\n?;rose\n3.5;rose\n4.5;iris\n", "rose"),
        ("1.5,iris\n2.5,rose\n3.5,lily\n4.5,iris\n", "lily"),
        ("1.5,iris,2\n2.5,lily,3\n3.5,rose,4\n4.5,rose,5\n", "lily"),
        ("5,iris,6\n2,rose,3\n3,rose,4\n4,iris,5\n", "iris"),
        ("1,5;iris\n2,5;rose\n3,5;rose\n4,5;iris\n", "iris"),
        ("win now\tspam\nhello\tham\nhi\tham\ncash\tspam\n", "ham"),
        ("win now\tspam\nhello\tham\nhi\tham\ncash\tspam\n", "spam"),
        ("1.5,7.5\n2.5,8.5\n3.5,9.5\n4.5,1.5\n", "8.5"),
    ],
)
def test_a_table_with_no_header_loses_no_row(content, label):
    with pytest.raises(FcmiError, match=r"line \d reads as data.* Set `header`"):
        read("a.csv", content, label=label, as_frame=True)
    pool = read("a.csv", label="column 2", header=False, as_frame=True, real=label == "8.5")
    assert len(pool.y) == 4 and pool.reading["header"] is False


def test_a_sheet_with_no_header_loses_no_row():
    FRAME.to_excel("a.xlsx", header=False, index=False)
    with pytest.raises(FcmiError, match="line 1 reads as data"):
        read("a.xlsx", label="q")
    assert read("a.xlsx", label="column 3", header=False).x.tolist() == X


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("0,1,2\n5,6,2\n7,8,1\n", {"label": 2}),
        ("0,1,2,spam\n5,6,2,spam\n7,8,1,ham\n", {"label": "spam"}),
        ("400.5,410.5,y\n5,6,p\n7,8,q\n", {}),
        ("Survey,2026\na,y\n5,1\n7,0\n", {}),
        ("words,spam\nwin,spam\nhi,ham\n", {"label": "spam", "text": "words"}),
        ("size,spam\n1,spam\n2,ham\n", {"label": "spam"}),
        ("2000,2005,2010\n5,6,2\n7,8,1\n", {"label": 2010, "header": 1}),
        ("y,of 2026\n\na,y\n5,1\n7,0\n", {"header": 3}),
    ],
)
def test_a_header_may_hold_numbers_or_a_class(content, options):
    assert len(read("a.csv", content, **options).y) == 2


@pytest.mark.parametrize("header", [0, -1, "first", 1.5])
def test_header_0_is_not_taken_for_none_or_the_first(header):
    with pytest.raises(FcmiError, match="counted from 1, or false"):
        read("a.csv", header=header)


def test_header_may_be_text_as_the_command_gives_it():
    assert read("a.csv", "y,of 2026\na,y\n5,1\n7,0\n", header="2").x.tolist() == [[5], [7]]
    assert read("a.csv", "5,1\n7,0\n", header="false", label="column 2").x.tolist() == [[5], [7]]


def test_text_that_looks_like_a_number_stays_text():
    content = "2,1,007,1.10,1.1\n5,p,007,3,7\n6,q,008,4,8\n7,p,009,5,9\n"
    pool = read("a.csv", content, label="1", ignore=["007", "1.10"], header=1)
    assert pool.x.tolist() == [[5, 7], [6, 8], [7, 9]] and pool.labels == ("p", "q")
    pool = read("a.csv", label="007", ignore=["1"], classes=["009", "007"], header=1)
    assert pool.labels == ("009", "007") and pool.y.tolist() == [1, 0]
    assert read("a.csv", label="007", ignore=["1"], classes=[9, 7], header=1).labels == (9, 7)
    pool = read("a.csv", label="1", ignore=["1.10"], missing=["007"], header=1)
    np.testing.assert_array_equal(pool.x[0], [5, np.nan, 7])


def test_a_class_is_not_chosen_by_one_of_its_two_spellings():
    with pytest.raises(FcmiError, match=r"there is no class '1\.0', only 1, 2"):
        read("a.csv", "a,y\n5,1.0\n6,1\n7,2.0\n", classes=["1.0", "2.0"])


def test_a_stray_quotation_mark_swallows_no_rows():
    with pytest.raises(FcmiError, match="line 3 has a misplaced quotation mark"):
        read("a.csv", 't,y\none,p\n"two,q\nthree,p\n"four",q\n', text="t")


def test_what_was_used_is_recorded():
    used = {"format": "text", "separator": ";", "header": 3, "decimal": ","}
    assert read("a.csv", "Title\n\na;y\n1,5;p\n2;q\n").reading == used | {"rows": 2, "features": 1}
    assert read("a.csv", "a b y\n1 2 p\n3 4 q\n", separator=" ").x.tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    "name", ["Unnamed: 0", "Unnamed: 0.1", "__index_level_0__", "index", "...1"]
)
@pytest.mark.parametrize("path", ["a.csv", "a.parquet"])
def test_a_saved_row_index_is_no_feature_unless_it_is_kept(name, path):
    frame = FRAME.assign(**{name: [7, 2, 9]})
    frame.to_csv("a.csv", index=False)
    parquet.write_table(pa.table(frame.to_dict("list")), "a.parquet")
    with pytest.raises(FcmiError, match=f"{re.escape(name)}' looks like a saved row index"):
        read(path)
    assert read(path, ignore=name).x.tolist() == X
    assert read(path, keep=name).x[:, 2].tolist() == [7, 2, 9]
    assert labels_and_groups(OwnData(path=path, label="y")).y.tolist() == [0, 1, 0]


def test_a_feature_may_be_called_index():
    assert read("a.csv", "index,y\n1.52,p\n1.33,q\n").x.tolist() == [[1.52], [1.33]]


def test_a_parquet_index_is_a_column_once_if_it_has_a_name():
    indexes = (FRAME.set_index("b", drop=False), FRAME.set_index("a"), FRAME.set_axis([9, 1, 5]))
    for frame in (*indexes, FRAME.set_axis([9, 1, 5]).set_index("a", append=True)):
        frame.to_parquet("a.parquet")
        assert read("a.parquet").x.tolist() == X
    FRAME.set_axis(pd.Index([7, 8, 9], name="b")).to_parquet("a.parquet")
    with pytest.raises(FcmiError, match="two columns are named 'b'"):
        read("a.parquet")


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_number_in_missing_stands_for_every_spelling(as_frame):
    def gaps(path, missing=-999, **options):
        x = read(path, missing=[missing], as_frame=as_frame, **options).x
        return np.argwhere(pd.isna(x)).tolist()

    FRAME.to_parquet("a.parquet")
    FRAME.to_csv("a.csv", index=False, sep=";", decimal=",", float_format="%.2f")
    FRAME.to_json("a.jsonl", orient="records", lines=True)
    FRAME.assign(a=np.float32([np.inf, -99.9, 3])).to_parquet("single.parquet")
    assert gaps("a.parquet") == gaps("a.csv") == gaps("a.jsonl") == [[1, 0]]
    assert gaps("single.parquet", -99.9) == [[1, 0]] and gaps("a.parquet", 5.0) == [[1, 1]]
    with pytest.raises(FcmiError, match="row 2, column 'a': the value is missing"):
        gaps("a.parquet", label="a", ignore="y", real=True)


def test_decimal_changes_no_typed_number():
    FRAME.assign(a=[Decimal("1.250"), Decimal(-999), Decimal(3)]).to_parquet("a.parquet")
    FRAME.to_excel("a.xlsx", index=False)
    FRAME.assign(a=[1.25, "-999,0", 3]).to_json("a.jsonl", orient="records", lines=True)
    for path in ("a.parquet", "a.xlsx", "a.jsonl"):
        assert read(path, decimal=",").x.tolist() == X


def workbook(*rows, merged=(), edit=(b"", b"")):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("plain.xlsx")
    with zipfile.ZipFile("plain.xlsx") as plain, zipfile.ZipFile("a.xlsx", "w") as edited:
        for name in plain.namelist():
            edited.writestr(name, re.sub(*edit, plain.read(name)))
    return "a.xlsx"


def test_a_formula_needs_its_saved_value():
    def saved(value):
        return workbook(*rows, edit=(rb"</f><v ?(/>|></v>)", b"</f><v>%s</v>" % value))

    rows = ["a", "y", "twice"], [1, "p", "=A2*2"], [1, "q", "=A3*2"]
    for value in (b"", b"0"):  # As openpyxl and XlsxWriter leave it.
        with pytest.raises(FcmiError, match="row 2, column 'twice': its formula has no saved"):
            read(saved(value))
    assert read("a.xlsx", ignore="twice").x.tolist() == [[1], [1]]
    assert read(saved(b"2")).x.tolist() == [[1, 2], [1, 2]]
    with pytest.raises(FcmiError, match="column 'column 3': its formula"):
        read(workbook(["a", "y", '="b"'], *rows[1:]))


def test_a_formula_may_give_empty_text_if_others_were_computed():
    def saved(first):
        cells = {b"2": b'"><f>1</f><v>%s</v>' % first, b"3": b'" t="str"><f>1</f><v></v>'}
        cells[b"2"] = cells[b"2" if first else b"3"]
        edit = rb'(<c r="A(.))"><f>1</f><v ?(/>|></v>)', lambda match: match[1] + cells[match[2]]
        return workbook(["a", "y"], ["=1", "p"], ["=1", "q"], edit=edit)

    np.testing.assert_array_equal(read(saved(b"5")).x, [[5], [np.nan]])
    with pytest.raises(FcmiError, match="row 2, column 'a': its formula has no saved"):
        read(saved(b""))


def test_a_formatted_cell_in_the_far_corner_costs_nothing():
    corner = b'<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    path = workbook(["a", "y"], [1, "p"], [2, "q"], edit=(b"</sheetData>", corner))
    assert read(path).x.tolist() == [[1], [2]]


def test_a_spreadsheet_has_the_limit_of_any_table_once_unpacked(monkeypatch, tmp_path):
    workbook(["a", "y"], *[[1, "p"], [2, "q"]] * 200)
    monkeypatch.setattr(formats, "LARGEST_TABLE_BYTES", (tmp_path / "plain.xlsx").stat().st_size)
    with pytest.raises(FcmiError, match="it unpacks to over the 256 MiB limit"):
        read("plain.xlsx")


def test_an_error_cell_is_a_gap_only_if_it_is_listed():
    path = workbook(["a", "y"], ["#N/A", "p"], ["#DIV/0!", "q"], [3, "p"])
    with pytest.raises(FcmiError, match="row 3, column 'a': it holds the error #DIV/0!"):
        read(path, as_frame=True, text="a")
    np.testing.assert_array_equal(
        read(path, missing=["#DIV/0!", "#N/A"]).x[:, 0], [np.nan, np.nan, 3]
    )


def test_merged_cells_need_a_decision_but_a_merged_title_does_not():
    rows = ["Title"], ["a", "b", "y"], [1, 4, "p"], [None, 5, "q"], [3, None, "p"]
    path = workbook(*rows, merged=["A1:C1", "A3:A4", "A5:B5"])
    with pytest.raises(FcmiError, match=r"row 4, column 'a': it is in a merged cell.*`merged`"):
        read(path)
    with pytest.raises(FcmiError, match="row 5, column 'b': it is in a merged cell"):
        read(path, ignore="a")
    assert read(path, merged="repeat").x.tolist() == [[1, 4], [1, 5], [3, 3]]
    assert np.isnan(read(path, merged="missing").x).sum() == 2
    assert len(read(workbook(*rows, merged=["A1:C1"])).y) == 3


@pytest.mark.parametrize("packing", ["", ".gz", ".BZ2", ".xz", ".zip"])
def test_packed_tables_and_json_lines_give_the_same_pool(packing):
    FRAME.to_csv("clean.csv", index=False)
    FRAME.to_csv(f"a.tsv{packing}", index=False, sep="\t")
    FRAME.to_json(f"a.jsonl{packing}", orient="records", lines=True)
    FRAME.to_parquet("a.parquet.gzip", compression="gzip")
    paths = ("clean.csv", f"a.tsv{packing}", f"a.jsonl{packing}", "a.parquet.gzip")
    assert len({read(path).checksum() for path in paths}) == 1


def test_a_zip_archive_holds_one_table_whose_name_gives_its_format():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("data/a.jsonl", FRAME.to_json(orient="records", lines=True))
        archive.writestr("__MACOSX/data/._a.jsonl", "")
    assert read("a.zip").x.tolist() == X
    with zipfile.ZipFile("a.zip", "a") as archive:
        archive.writestr("b.csv", "")
    with pytest.raises(FcmiError, match="it holds 2 files"):
        read("a.zip")


def test_the_limit_is_on_what_is_unpacked_and_damage_is_named(monkeypatch, tmp_path):
    text = b"a,y\n" + b"1,p\n2,q\n" * 200
    with pa.output_stream("a.csv.zst") as stream:
        stream.write(text)
    assert len(read("a.csv.zst").y) == 400
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text)[:-9])
    with pytest.raises(FcmiError, match=r"a\.csv\.gz: it is not a readable \.gz file"):
        read("a.csv.gz")
    monkeypatch.setattr(formats, "LARGEST_TABLE_BYTES", len(text) - 1)
    with pytest.raises(FcmiError, match="it unpacks to over the 256 MiB limit"):
        read("a.csv.zst")


def test_json_lines_keep_their_types_and_a_lacking_key_is_a_gap():
    content = '{"zip": "01", "y": 1, "meta": [1]}\n\n{"y": 2.0, "age": 30, "zip": "20"}\n'
    pool = read("a.json", content, as_frame=True, ignore="meta")
    assert pool.x.fillna(-1).to_dict("list") == {"zip": ["01", "20"], "age": [-1, 30]}
    assert pool.labels == (1, 2)


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("a.jsonl", '{"y": 1}\n{"y": 2', "line 2 is not a JSON object"),
        ("a.json", '[{"y": 1}]', "it is a list. JSON is read as JSON lines"),
        ("a.jsonl", '{"y": 1, "y": 2}', "it has a key twice"),
        (
            "a.jsonl",
            '{"y": 1, "a": 1}\n{"y": 2, "a": {}}',
            "line 2, column 'a': it holds a list or",
        ),
        ("a.jsonl", '\n{"y": 1, "a": 1}\n{"a": 2}', "line 3, column 'y': the value is missing"),
        ("a.jsonl", '{"y": "p", "a": 1}\n{"y": "P ", "a": 2}', "'P' is also spelled 'p'"),
        ("a.feather", "", ".feather files are not read: save it as CSV"),
        ("a.dta", "", ".dta files are not read"),
        ("a.pkl.gz", "", ".pkl files are not read"),
        ("a.tar.gz", "", ".tar files are not read"),
        ("a.xlsx", "a,y", "it is not a readable .xlsx file"),
        ("a.zip", "a,y", "it is not a readable .zip file"),
        ("a.parquet", "a,y", "it is not a readable Parquet file"),
    ],
)
def test_another_format_or_faulty_json_is_named(path, content, cause):
    with pytest.raises(FcmiError, match=f"{path}: .*{cause}"):
        read(path, content)


def test_a_table_or_an_archive_may_have_no_label_where_none_is_needed():
    options = {"label": None, "real": True, "needs_label": False}
    np.savez("a.npz", x=X)
    for pool in (read("a.npz", **options), read("a.csv", "a;b\n1,25;4\n-999;5\n3;6\n", **options)):
        assert pool.x.tolist() == X and not pool.y.size
    texts = 'text\n"one, two"\nthree; four\n'
    assert read("a.csv", texts, text="text", **options).x == ["one, two", "three; four"]
    with pytest.raises(FcmiError, match="line 1 reads as data"):
        read("a.csv", "1.5,4\n2.5,5\n", **options)
    with pytest.raises(FcmiError, match="`label_noise` need a label"):
        read("a.npz", label_noise=0.1, **options)
    with pytest.raises(FcmiError, match="`label` must name"):
        read("a.csv", label=None)


@pytest.mark.parametrize("path", ["a.csv", "a.npz"])
def test_a_label_that_the_loss_does_not_need_may_be_of_any_kind(path):
    FRAME.to_csv("a.csv", index=False)
    np.savez("a.npz", x=X, **FRAME.to_dict("list"))
    assert read(path, needs_label=False).labels == ("p", "q")
    for label in ("a", ["a", "b"]):
        pool = read(path, label=label, one_hot="y" if "csv" in path else None, needs_label=False)
        np.testing.assert_array_equal(pool.y, FRAME[label])


def test_a_label_may_have_several_columns():
    FRAME.assign(y=[True, False, True]).to_csv("a.csv", index=False)
    np.savez("a.npz", x=FRAME["a"], b=FRAME["b"], y=[1, 0, 1])
    for path in ("a.csv", "a.npz"):
        pool = read(path, label=["y", "b"], real=True)
        assert pool.y.tolist() == [[1, 4], [0, 5], [1, 6]] and pool.x.shape == (3, 1)
