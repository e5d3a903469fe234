"""The runs that earlier releases kept in `cache=` are found if they are what is trained today."""

import shutil
import sys

import pytest
import xarray as xr

from fcmi.base.errors import FcmiError
from loops import trained_runs
from project import ROOT
from released_calls import RIGHT, measure

pytestmark = [
    pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the keys hold bytecode of 3.11"),
    pytest.mark.filterwarnings("ignore:fcmi"),
]
NEEDS_A_SETTING = {"own estimator": "labels: indices", "function of a frame": "inputs: array"}
"""These worked only in a second form of their data."""


def copy_of(folder, tmp_path):
    return shutil.copytree(ROOT / "tests/data" / folder, tmp_path / "cache")


@pytest.mark.parametrize("name", [name for name in RIGHT if name not in NEEDS_A_SETTING])
def test_the_runs_of_1_2_keep_their_keys_and_their_results(name, tmp_path):
    with trained_runs() as trained:
        store = measure(RIGHT[name], cache=copy_of("released_cache_1.2", tmp_path))
    assert len(trained) == (2 if name == "class weights" else 0)  # Its key held a repair.
    xr.testing.assert_allclose(store, measure(RIGHT[name]), atol=1e-5)


@pytest.mark.parametrize("name", NEEDS_A_SETTING)
def test_a_call_that_relied_on_a_guess_is_told_its_setting(name, tmp_path):
    with pytest.raises(FcmiError, match=NEEDS_A_SETTING[name]):
        measure(RIGHT[name], cache=copy_of("released_cache_1.2", tmp_path))


@pytest.mark.parametrize("name", ["forest", "function", "module", "linear"])
def test_the_runs_of_1_1_stay_but_only_a_built_in_learners_are_used(name, tmp_path):
    cache = copy_of("released_cache", tmp_path)
    before = {file: file.read_bytes() for file in cache.rglob("*.npz")}
    with trained_runs() as trained:
        stores = [measure(RIGHT[name], cache=cache) for _ in range(2)]
    assert len(trained) == (0 if name == "linear" else 2)
    assert {file: file.read_bytes() for file in before} == before
    xr.testing.assert_allclose(stores[1], measure(RIGHT[name]), atol=1e-5)


def test_new_runs_join_those_of_the_release(tmp_path):
    cache = copy_of("released_cache_1.2", tmp_path)
    with trained_runs() as trained:
        store = measure(RIGHT["probabilities"], cache=cache, masks=3, scores=True)
    assert trained == [(0, 2)]
    xr.testing.assert_allclose(store, measure(RIGHT["probabilities"], masks=3, scores=True))
