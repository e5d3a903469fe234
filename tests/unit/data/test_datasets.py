"""`measure` takes the Datasets of torch and of Hugging Face, or says what to pass."""

import random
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
from torchvision.datasets import FakeData
from torchvision.transforms import v2

from fcmi.base.errors import FcmiError
from fcmi.data.inputs import inputs_and_labels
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


COINS = {
    "torch": lambda: lambda: torch.rand(()).item(),
    "numpy": lambda: np.random.rand,
    "random": lambda: random.random,
    "private": lambda: np.random.default_rng(0).random,
}


def global_states():
    numpy_state = np.random.get_state()  # noqa: NPY002
    return (
        random.getstate(),
        numpy_state[1].tolist(),
        numpy_state[2],
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize("chance", [0.5, 0.05, 0.01])
@pytest.mark.parametrize("source", COINS)
def test_a_random_transform_is_refused_however_rarely_it_fires(source, chance):
    coin, before = COINS[source](), global_states()
    flipped = Items(lambda row: (X[row, ::-1] if coin() < chance else X[row], row % 2))
    with pytest.raises(FcmiError, match=r"^the Dataset gives another input .* its `transform`"):
        measure(GaussianNB(), Subset(flipped, range(8)), None, n=4)
    assert global_states() == before


def test_random_labels_and_random_text_are_refused():
    with pytest.raises(FcmiError, match=r"another label .* Draw the labels once"):
        measure(GaussianNB(), Items(lambda row: (X[row], row % 2 ^ (random.random() < 0.05))), None)
    with pytest.raises(FcmiError, match="another input"):
        measure(TEXT, Items(lambda row: random.choice(TEXTS)), Y)


def test_a_transform_of_one_item_or_in_place_is_refused():
    x = torch.zeros(40, 2)
    for item in (lambda row: torch.rand(2) * (row == 39), lambda row: x[row].add_(1)):
        with pytest.raises(FcmiError, match="another input"):
            measure(GaussianNB(), Items(item), Y)


def test_a_sequence_that_is_no_torch_dataset_is_checked_too():
    class Lazy:
        __init__, __len__, __getitem__ = Items.__init__, Items.__len__, Items.__getitem__

    with pytest.raises(FcmiError, match=r"x gives other inputs .* its `transform`"):
        measure(GaussianNB(), Lazy(lambda row: X[row] + (random.random() < 0.05)), Y)
    np.testing.assert_array_equal(inputs_and_labels(Lazy(X.__getitem__), Y)[0], X)


def seeded_by_row(row):
    torch.manual_seed(row)
    return torch.rand(2), row % 2


@pytest.mark.parametrize(
    "dataset",
    [
        Items(lambda row: (np.where(X[row] < 0.3, np.nan, X[row]), row % 2)),
        Items(seeded_by_row),
        Items(lambda row: (v2.RandomHorizontalFlip(0)(torch.tensor(X[None, None, row])), row % 2)),
        FakeData(40, (3, 4, 4), transform=v2.PILToTensor()),
    ],
)
@pytest.mark.slow
def test_a_deterministic_dataset_is_read_and_leaves_the_generators_alone(dataset):
    before = global_states()
    x, y = inputs_and_labels(dataset, None)
    assert global_states() == before
    np.testing.assert_array_equal(x, [np.asarray(dataset[row][0]) for row in range(40)])
    assert y.tolist() == [dataset[row][1] for row in range(40)]


def test_a_hugging_face_transform_is_refused_however_the_labels_are_given():
    def noisy(batch):
        return batch | {"x": [[value + random.random() for value in row] for row in batch["x"]]}

    table = pytest.importorskip("datasets").Dataset.from_dict({"x": X, "label": Y})
    transformed = table.with_transform(noisy)
    for x, y in [(transformed, "label"), (transformed, Y), (transformed["x"], Y)]:
        with pytest.raises(FcmiError, match="to its `transform`"):
            measure(GaussianNB(), x, y)


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [
        (PAIRS, Y, "leave out y"),
        (DataLoader(PAIRS), None, "pass its `dataset`"),
        (ChainDataset([]), None, "Pass the inputs as an array.*`transform`"),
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
