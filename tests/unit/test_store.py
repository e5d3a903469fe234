"""Stores as people write them, and the `fcmi` command."""

import io
import json
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fcmi
from fcmi import cli
from fcmi.base.errors import FcmiError
from fcmi.base.files import as_records
from fcmi.data.supersamples import Supersamples
from fcmi.losses import LossSettings
from fcmi.runs.files import BlockRuns, RunFile
from fcmi.runs.merge import build_store
from fcmi.runs.settings import Description
from project import ROOT, run, undisturbed
from samples import random_store, values

DATA = ROOT / "tests/data"


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["fcmi", *map(str, arguments)])
        cli.main()
        return capsys.readouterr()

    return call


def with_value(store, name, value):
    changed = store[name].astype(float)
    changed[(0,) * changed.ndim] = value
    return store.assign({name: changed})


def test_a_store_in_format_1_opens_whole():
    """Never remake this file: users hold stores like it."""
    store = fcmi.read_store(DATA / "format1.nc")
    assert set(store) == {"mask", "label", "prediction", "loss", "example", "seed", "sgld_sum"}
    assert store["epoch"].values.tolist() == [2, 4]
    assert json.loads(store.settings)["learner"]["optimizer"] == "sgld"
    expected = pd.read_csv(DATA / "format1_expected.csv")
    np.testing.assert_allclose(fcmi.bounds(store)["value"], expected["value"], atol=1e-9)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda s: s.drop_vars("label"), "the variable `label` is missing"),
        (lambda s: with_value(s, "mask", 2), "`mask` holds 2; a mask value is 0 or 1"),
        (lambda s: with_value(s, "mask", 0.5), "`mask` holds 0.5, which is not a whole number"),
        (lambda s: with_value(s, "prediction", np.nan), "`prediction` has missing values"),
        (lambda s: with_value(s, "prediction", -1), "mark for missing values"),
        (lambda s: with_value(s, "prediction", 9.97e36), "mark for missing values"),
        (lambda s: s.assign(loss=s.prediction * 0.75), "`loss` holds 1.5, which is outside [0, 1]"),
        (lambda s: s.isel(run=[0]), "a single run"),
        (lambda s: s.isel(side=[0]), "`side` has length 1"),
        (lambda s: s.rename(run="trial"), "`mask` has the dimensions (supersample, trial, pair)"),
        (lambda s: s.assign(label=s.label.astype(str)), "`label` must hold numbers"),
        (lambda s: s.assign_attrs(format_version=2), "its format version is 2"),
    ],
)
def test_a_bad_store_gets_one_line_with_the_cause(command, tmp_path, spoil, cause):
    spoil(random_store(0)).to_netcdf(tmp_path / "bad.nc", engine="netcdf4")
    with pytest.raises(SystemExit) as error:
        command("bounds", tmp_path / "bad.nc")
    assert str(error.value).startswith(f"error: {tmp_path / 'bad.nc'}: ")
    assert cause in str(error.value) and "\n" not in str(error.value)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT"])
@pytest.mark.parametrize("keep", [0, 0.1, 0.98])
def test_a_truncated_file_is_refused(tmp_path, kind, keep):
    path = tmp_path / "cut.nc"
    random_store(0).to_netcdf(path, engine="netcdf4", format=kind)
    xr.testing.assert_equal(fcmi.read_store(path), random_store(0))
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(FcmiError, match=r"cut\.nc"):
        fcmi.read_store(path)


def test_the_command_prints_one_line_for_a_file_that_is_not_netcdf(tmp_path):
    (tmp_path / "a.nc").write_text("bound,value\n")
    output = run(
        [sys.executable, "-m", "fcmi", "bounds", tmp_path / "a.nc"], ROOT / "scripts", fails=True
    )
    assert output.count("\n") == 1 and "a.nc is truncated or is not a netCDF file" in output


@pytest.mark.parametrize(
    "types",
    [
        {"mask": bool},
        dict.fromkeys(["mask", "label", "prediction"], "f4"),
        {"mask": "u8", "prediction": "u1"},
    ],
)
def test_boolean_masks_and_whole_floats_just_work(command, tmp_path, types):
    store = random_store(0)
    saved = store.assign({name: store[name].astype(kind) for name, kind in types.items()})
    saved.to_netcdf(tmp_path / "a.nc", engine="netcdf4")
    printed = command("bounds", tmp_path / "a.nc", "--csv")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(printed.out)), fcmi.bounds(store))
    assert "channel is not applicable: needs a training error of 0" in printed.err


def test_the_readable_table_explains_its_marks_and_a_missing_std(command, tmp_path):
    fcmi.write_store(random_store(0, (1, 4, 30), classes=9, recall=0), tmp_path / "a.nc")
    printed = command("bounds", tmp_path / "a.nc").out
    assert "vacuous, at floor" in next(
        line for line in printed.splitlines() if line.startswith("fcmi")
    )
    assert "at floor: cannot be told" in printed
    assert "No std: it needs two or more supersamples" in printed


def test_draw_writes_the_masks_that_measure_would_use_and_overwrites_nothing(command, project):
    path, expected = project / "a.nc", undisturbed()
    arguments = (
        "draw",
        path,
        "--data",
        project / "toy.npz",
        "--n",
        8,
        "--supersamples",
        1,
        "--masks",
        5,
    )
    command(*arguments)
    store = xr.load_dataset(path).assign(prediction=expected["prediction"])
    xr.testing.assert_equal(store, expected)
    pd.testing.assert_series_equal(values(fcmi.bounds(store)), values(fcmi.bounds(expected)))
    assert fcmi.draw(60, n=8, supersamples=1, masks=5).equals(
        store.drop_vars(["label", "prediction"])
    )
    with pytest.raises(SystemExit, match="exists"):
        command(*arguments)


def test_a_missing_run_is_an_error_not_a_smaller_sample():
    records = as_records(
        {"supersample": np.zeros(2, int), "run": np.array([0, 2]), "output": np.zeros((2, 1, 4, 2))}
    )
    data = Supersamples(None, np.zeros(8), np.ones((1, 4, 2), int), 2)
    description = Description(settings="{}", code="", masks=3, seed=0, loss=LossSettings(), sgld={})
    with pytest.raises(FcmiError, match="run 1 of supersample 0 is missing"):
        build_store([records], data, description)


def test_saving_as_a_job_goes_writes_each_run_once(tmp_path, monkeypatch):
    monkeypatch.setattr("fcmi.runs.files.SAVE_EVERY_SECONDS", -1)
    block = BlockRuns(tmp_path, range(1), range(20))
    outputs = np.random.default_rng(0).random((20, 1, 999))
    for number in range(20):
        position = {"supersample": np.zeros(1, int), "run": np.full(1, number)}
        fields = position | {"output": outputs[number], "environment": np.array([b"{}"])}
        block.add(as_records(fields), {})
    pieces = list(tmp_path.iterdir())
    assert sum(piece.stat().st_size for piece in pieces) < 1.2 * outputs.nbytes
    assert sum(len(RunFile.read(piece).records) for piece in pieces) == 20
    path = block.save_whole()
    assert list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(RunFile.read(path).records["output"], outputs[:, 0])
