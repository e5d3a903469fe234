"""`measure` takes the Datasets of torch and of Hugging Face, or says what to pass."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from torch.utils.data import ChainDataset, DataLoader, Dataset, Subset, TensorDataset

from fcmi.errors import FcmiError
from loops import measure

X, Y = np.random.default_rng(0).random((40, 3), np.float32), np.arange(40) % 2
TEXTS = [f"word{row % 7} other{row % 3}" for row in range(40)]
TEXT = make_pipeline(TfidfVectorizer(), MultinomialNB())
PAIRS = TensorDataset(torch.tensor(X), torch.tensor(Y))


class Items(Dataset):
    def __init__(self, item):
        self.item = item

    def __len__(self):
        return 40

    def __getitem__(self, row):
        return self.item(row)


@pytest.mark.parametrize(
    ("dataset", "learner", "x"),
    [
        (PAIRS, GaussianNB(), X),
        (Subset(PAIRS, range(40)), GaussianNB(), X),
        (Items(lambda row: (TEXTS[row], row % 2)), TEXT, TEXTS),
    ],
)
def test_a_torch_dataset_of_pairs_is_its_arrays(dataset, learner, x):
    xr.testing.assert_identical(measure(learner, dataset, None), measure(learner, x, Y))


def test_a_random_transform_gives_the_same_pool_in_every_call():
    noisy = Items(lambda row: (torch.rand(2) + np.random.rand(), row % 2))  # noqa: NPY002
    assert len({measure(GaussianNB(), noisy, None).data_checksum for _ in range(2)}) == 1


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (PAIRS, Y, "leave out y"),
        (DataLoader(PAIRS), None, "pass its `dataset`"),
        (ChainDataset([]), None, "Pass the inputs as an array"),
        (Items(lambda row: {"x": row}), None, "must give pairs"),
        (Items(lambda row: (row, row, row)), None, "must give pairs"),
        (Items(lambda row: (Image.new("L", (2, 2)), row)), None, "ToTensor"),
        (Items(lambda row: torch.zeros(2)), None, "y: give the labels"),
        (Items(lambda row: 1 / 0), None, "the Dataset raised ZeroDivisionError"),
    ],
)
def test_a_torch_dataset_that_cannot_be_taken(x, y, cause):
    with pytest.raises(FcmiError, match=cause):
        measure(GaussianNB(), x, y)


def test_a_hugging_face_dataset():
    datasets = pytest.importorskip("datasets")
    table = datasets.Dataset.from_dict
    frame = pd.DataFrame(X, columns=list("abc"))
    for learner, columns, x in [
        (TEXT, {"text": TEXTS}, TEXTS),
        (GaussianNB(), {"features": X}, X),
        (GaussianNB(), frame.to_dict("list"), frame),
    ]:
        store = measure(learner, table(columns | {"label": Y}).with_format("torch"), "label")
        xr.testing.assert_equal(store, measure(learner, x, Y))
    texts = table({"text": TEXTS, "label": Y})
    reversed_rows = measure(TEXT, texts.select(range(39, -1, -1)), "label")
    xr.testing.assert_equal(reversed_rows, measure(TEXT, TEXTS[::-1], Y[::-1]))
    for x, y, cause in [
        (texts, None, "the name of their column"),
        (texts, "kind", "no column 'kind'"),
        (datasets.DatasetDict(train=texts), "label", "pass one split"),
        (texts.cast_column("text", datasets.Image()), "label", "'text' holds images"),
    ]:
        with pytest.raises(FcmiError, match=cause):
            measure(TEXT, x, y)


@pytest.mark.parametrize("container", [pd.DataFrame, list, lambda rows: np.array(rows, object)])
def test_one_long_text_takes_no_more_room_than_it_needs(container):
    rows = [["12" if row != 7 else "word " * 40_000, row, 1.0] for row in range(200)]
    tracemalloc.start()
    measure(lambda a, b, x, seed: np.zeros(200), container(rows), np.arange(200) % 2, n=100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6  # With the room of the longest for each value, it is 480 MB.
