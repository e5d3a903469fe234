"""Whatever a public function, flag or key is given, it works or says in one line what is wrong."""

import inspect
import sys
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from fcmi.planning import schema
from matplotlib.figure import Figure
from sklearn.naive_bayes import GaussianNB

import fcmi
from fcmi import cli, exact
from fcmi.data.settings import OwnData
from fcmi.errors import FcmiError
from fcmi.losses import LossSettings
from fcmi.training.kinds.neural import ModuleSettings
from project import TOY, toy_data
from samples import own_pool, random_store

PLAIN = [None, "abc", "", -1, 0, 1.5, float("nan"), True, [], {}, [1, "a"], {"a": 1}, [[1], [1, 2]]]
PLAIN += ["~$a", "file/x", ".", "a\0b", "x" * 300]
OBJECTS = [object(), np.zeros((2, 2)), np.array([]), b"x", pd.DataFrame(), xr.Dataset(), {1, 2}]
X, Y = toy_data()
STORE = random_store(0, (2, 4, 3))


def above_the_mean(x_train, y_train, x, seed):
    return x[:, 0] > x_train.mean()


def valid_arguments(name):
    """For each parameter that has no default."""
    pairs = {"x": X[:4].reshape(2, 2, 3), "y": Y[:4].reshape(2, 2)}
    every_mask = exact.enumerate_masks(above_the_mean, **pairs, weights=lambda x, y, seed: x.sum())
    shared = {
        "learner": above_the_mean,
        **(pairs if name == "enumerate_masks" else {"x": X[:4], "y": Y[:4]}),
        **{"n": 2, "m": 1, "d": 1, "supersamples": 1, "masks": 2, "trials": 1, "shuffles": 1},
        **{"dataset": STORE, "store": every_mask, "members": [every_mask], "only": "gap"},
        **{"table": fcmi.bounds(STORE, shuffles=1), "ax": Figure().subplots(), "path": "a.nc"},
        "datasets": exact.enumerate_datasets(above_the_mean, X[:2], Y[:2], n=1),
        "combiner": lambda votes: votes[0],
        **{"first": STORE, "second": STORE, "corrected": False},
        "progress": False,
    }
    return shared | ({"x": X[:9], "y": Y[:9], "learner": GaussianNB()} if name == "measure" else {})


@pytest.fixture
def folder(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    (project / "file").touch()
    fcmi.write_store(STORE, "a.nc")
    return project


def works_or_explains(call):
    try:
        call()
    except FcmiError as error:
        assert "\n" not in str(error) and len(str(error)) > 10
        return False
    return True


PUBLIC = {name: getattr(home, name) for home in (fcmi, exact) for name in home.__all__}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", [name for name in PUBLIC if inspect.isfunction(PUBLIC[name]) and name != "embed"]
)
def test_every_argument_of_every_public_function(folder, name):
    function = PUBLIC[name]
    parameters = inspect.signature(function).parameters
    valid = {key: value for key, value in valid_arguments(name).items() if key in parameters}
    valid = {key: value for key, value in valid.items() if key != "x" or "table" not in valid}
    function(**valid)
    for key in parameters:
        for value in PLAIN + OBJECTS:
            if key == "corrected" and isinstance(value, int):
                continue  # It is valid, and slow.
            if not (key == "jobs" and value == -1 if isinstance(value, int) else False):
                works_or_explains(lambda: function(**valid | {key: value}))  # noqa: B023


@pytest.mark.parametrize(
    ("record", "place"),
    [
        (schema.Config, lambda change: change),
        (schema.Experiment, lambda change: {"experiments": {"toy": TOY | change}}),
        (schema.Figure, lambda change: {"figures": {"fig1a": change}}),
        (OwnData, lambda change: {"experiments": {"toy": TOY | {"data": TOY["data"] | change}}}),
        (LossSettings, lambda change: {"experiments": {"toy": TOY | {"loss": change}}}),
        (
            ModuleSettings,
            lambda change: {"experiments": {"toy": TOY | {"learner": {"module": "a.b"} | change}}},
        ),
    ],
)
def test_every_key_of_a_config(plan, folder, record, place):
    for setting in fields(record):
        for value in PLAIN[::2] + PLAIN[-5:]:
            works_or_explains(lambda: plan(**place({setting.name: value})).offline_figures)  # noqa: B023


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx", "npz", "xls"])
@pytest.mark.parametrize("keep", [0, 0.02, 0.6])
def test_an_empty_or_damaged_data_file_is_named(tmp_path, suffix, keep):
    path, frame = tmp_path / f"a.{suffix}", pd.DataFrame({"x": X[:, 0], "y": Y})
    writers = {
        "parquet": frame.to_parquet,
        "npz": lambda p: np.savez(p, **frame),
        "xlsx": frame.to_excel,
    }
    writers.get(suffix, lambda p: p.write_bytes(bytes(range(256))))(path)
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(FcmiError, match=rf"a\.{suffix}"):
        own_pool({"path": str(path), "label": "y"})


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("bounds a.nc --gamma nan", "gamma must be"),
        ("bounds a.nc --only nothing", "there is no bound 'nothing'"),
        ("bounds a.nc --own gone.py:f", "--own: cannot load gone.py:f"),
        ("summary file", "file is truncated"),
        ("compare a.nc gone.nc", "gone.nc does not exist"),
        ("bounds .", "must name a file"),
        ("bounds file", "file is truncated"),
        ("draw file/b.nc --size 9 --n 2", "cannot write file/b.nc"),
        ("draw b.nc --size -1 --n 2", "the pool's size is -1"),
        ("draw b.nc --size 9 --n 2 --seed -1", "seed: "),
        ("draw b.nc --size 9 --n 2 --group g", "--group names a column"),
        ("draw b.nc --data file --label y --n 2", "file: no header row"),
        ("draw b.nc --data toy.npz --group g --n 2", "toy.npz: it has no array 'g'"),
    ],
)
def test_the_command(folder, monkeypatch, capsys, typed, cause):
    monkeypatch.setattr(sys, "argv", ["fcmi", *typed.split()])
    with pytest.raises(SystemExit, match=f"^error: .*{cause}"):
        cli.main()
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("value", "kept"),
    [(True, "true"), (None, "null"), ({"a": [1]}, '{"a": [1]}'), (2, 2), ("a", "a")],
)
def test_any_attribute_can_be_written(tmp_path, value, kept):
    store = STORE.assign_attrs(note=value)
    fcmi.write_store(store, tmp_path / "a.nc")
    assert fcmi.read_store(tmp_path / "a.nc").note == kept and store.note is value
