"""Tables, arrays and image folders as people save them."""

import numpy as np
import pytest
from PIL import Image

from fcmi.base.errors import FcmiError
from samples import own_pool

CLEAN = "alcohol,ash,cultivar\n14.23,-2.5,Barolo\n12.3,1e-2,Grignolino\n13,1065,Barolo\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def table(tmp_path):
    def read(text, real=False, **options):
        path = tmp_path / "wine.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return own_pool({"path": str(path), "label": "cultivar"} | options, real, seed=0)

    return read


def test_a_clean_table(table):
    pool = table(CLEAN)
    assert pool.x.tolist() == [[14.23, -2.5], [12.3, 0.01], [13, 1065]]
    assert pool.names[pool.y].tolist() == ["Barolo", "Grignolino", "Barolo"]


@pytest.mark.parametrize(
    "text",
    [
        EUROPEAN,
        CLEAN.replace(",", "\t"),
        '"' + EUROPEAN.strip().replace(";", '";"').replace("\n", '"\n"') + '"',
        CLEAN.replace(",", " , "),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("cultivar", "CULTIVAR "),
        CLEAN.replace("14.23", '"14.23"').replace("-2.5", "\N{MINUS SIGN}2.5"),
        "Wines by cultivar, 1991\n\n" + CLEAN,
        "Cultivar,,\n" + CLEAN,
        "\ufeffsep=;\r\nWines, by cultivar;;\r\n" + EUROPEAN,
    ],
)
def test_the_same_table_saved_otherwise_gives_the_same_pool(table, text):
    assert table(text).checksum() == table(CLEAN).checksum()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("Grignolino", ""), "line 3, column 'cultivar': the value is missing"),
        (CLEAN.replace(",Grignolino", ""), "line 3, column 'cultivar': the value is missing"),
        (CLEAN.replace("Grignolino", "N/A"), "line 3, column 'cultivar': the value is missing"),
        (CLEAN.replace("12.3", "high"), "line 3, column 'alcohol': 'high' is not a number"),
        (CLEAN.replace("12.3", "1.2.3"), "'1.2.3' is not a number"),
        (CLEAN.replace("12.3", "1e999"), "NaN or infinity"),
        (CLEAN.replace("12.3", "12,3"), "line 3 has 4 cells, but the header has 3"),
        (CLEAN.replace("1065", '"1,065"'), "line 4, column 'ash': '1,065' is ambiguous"),
        (EUROPEAN.replace("1065", "1.065"), "is ambiguous in this file. Set `decimal`"),
        ("a;cultivar\n1.065;x\n2;y\n", "'1.065' is ambiguous"),
        (CLEAN.replace("1065,Barolo", "1065,barolo"), "'barolo' is also spelled 'Barolo'"),
        (CLEAN.replace("cultivar", "grape"), "no header row names the label column 'cultivar'"),
        (CLEAN.replace("Grignolino", '"Grignolino'), "line 3 has a misplaced quotation mark"),
        (CLEAN.replace("ash", "Alcohol"), "two columns are named"),
        (CLEAN.replace("alcohol", ""), "column 1 has no name"),
        (CLEAN.replace("Grignolino", "Barolo"), "there must be two classes"),
        ("a,cultivar\n1,0.5\n2,1.5\n", "For regression, choose the loss"),
        ("a,cultivar\n", "no rows"),
        ("", "no header row"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
    ],
)
def test_a_faulty_or_ambiguous_table_names_the_file_and_the_cause(table, text, cause):
    with pytest.raises(FcmiError) as error:
        table(text)
    assert "wine.csv" in str(error.value) and cause in str(error.value)


def test_options_settle_what_is_ambiguous(table):
    assert (
        table(EUROPEAN.replace("1065", "1.065"), decimal=",").checksum() == table(CLEAN).checksum()
    )
    text = ",soil,cultivar\n0,clay,10\n1,sand,2.0\n2,clay,2\n"
    pool = table(text, ignore=["column 1"], one_hot=["Soil"])
    assert pool.x.tolist() == [[1, 0], [0, 1], [1, 0]]
    assert (pool.names.tolist(), pool.y.tolist()) == (["2", "10"], [1, 0, 0])
    assert table("a;cultivar\n1;0,5\n2;1,5\n", real=True).y.tolist() == [0.5, 1.5]


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as stream:
        stream.truncate(2**28 + 1)
    with pytest.raises(FcmiError, match="256 MiB"):
        own_pool({"path": str(tmp_path / "big.csv"), "label": "y"})


def test_classes_and_label_noise(tmp_path):
    labels = np.array(["a", "b", "c", "d"] * 2000)
    np.savez(tmp_path / "a.npz", X=np.arange(8000), Y=labels)
    data = {"path": str(tmp_path / "a.npz"), "classes": ["d", "a", "b"]}
    clean, some, more = (own_pool(data | {"label_noise": rate}) for rate in (0, 0.1, 0.4))
    assert (clean.names[clean.y] == labels[clean.origin]).all() and len(clean.y) == 6000
    np.testing.assert_allclose(
        np.bincount((more.y - clean.y) % 3) / 6000, [0.6, 0.2, 0.2], atol=0.02
    )
    assert (some.y == more.y)[some.y != clean.y].all()
    with pytest.raises(FcmiError, match="no class 'e', only a, b, c, d"):
        own_pool(data | {"classes": ["a", "e"]})


def test_random_labels_come_from_all_classes(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.arange(9000), Y=np.arange(9000) % 3)
    data = {"path": str(tmp_path / "a.npz")}
    clean, half, whole = (own_pool(data | {"random_labels": rate}).y for rate in (0, 0.5, 1))
    np.testing.assert_allclose(np.bincount(3 * clean + whole) / 9000, 1 / 9, atol=0.01)
    assert np.mean(half != clean) == pytest.approx(1 / 3, abs=0.015)
    assert (half == whole)[half != clean].all()
    own_pool(data | {"label_noise": 2 / 3})
    with pytest.raises(FcmiError, match=r"wholly random at 0.6667.*`random_labels`"):
        own_pool(data | {"label_noise": 0.7})


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": [1, 2], "y": np.array([0, {}], object)}, "allow_pickle=False"),
        ({"x": [1, 2], "labels": [0, 1]}, "has no array 'y'"),
        ({"x": [1, 2, 3], "y": [0, 1]}, "need one label each"),
        ({"x": [1, 2], "y": [0, np.nan]}, "label of example 1 is missing"),
        ({"x": np.array([1, 2], "M8[D]"), "y": [0, 1]}, "must be numbers or text"),
    ],
)
def test_faulty_arrays(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(FcmiError, match=rf"a\.npz.*{cause}"):
        own_pool({"path": str(tmp_path / "a.npz")})


def test_an_image_folder(tmp_path):
    for name, grey in {"cat/1.png": 10, "cat/more/2.PNG": 20, "dog/1.bmp": 30}.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (4, 3), grey).save(tmp_path / name)
    data = {"path": str(tmp_path)}
    pool = own_pool(data)
    assert pool.x.shape == (3, 1, 3, 4) and pool.x[:, 0, 0, 0].tolist() == [10, 20, 30]
    assert pool.names[pool.y].tolist() == ["cat", "cat", "dog"]

    for stray in ("cover.png", "cat/Thumbs.db", "cat/._1.png", "__MACOSX/cat/1.png", "notes/a.txt"):
        (tmp_path / stray).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / stray).write_text("stray")
    with pytest.warns(UserWarning, match=r"\['notes'\] hold no image"):
        assert own_pool(data).checksum() == pool.checksum()
    (tmp_path / "notes").rename(tmp_path / ".notes")

    Image.new("RGB", (9, 9), "red").save(tmp_path / "dog/2.png")
    with pytest.raises(FcmiError, match=r"2\.png and .* differ in size"):
        own_pool(data)
    assert own_pool(data | {"size": 2}).x[-1, :, 0, 0].tolist() == [255, 0, 0]
    (tmp_path / "dog/2.png").write_text("damaged")
    with pytest.raises(FcmiError, match=r"2\.png is not a readable image"):
        own_pool(data)
