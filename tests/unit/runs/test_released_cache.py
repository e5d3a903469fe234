"""The runs that fcmi 1.1 kept in `cache=` are found, and are what is trained today."""

import shutil
import sys

import pytest
import xarray as xr

from loops import trained_runs
from project import ROOT
from released_calls import RIGHT, WRONG, measure

pytestmark = [
    pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the keys hold bytecode of 3.11"),
    pytest.mark.filterwarnings("ignore:fcmi"),
]


@pytest.fixture
def cache(tmp_path):
    return shutil.copytree(ROOT / "tests/data/released_cache", tmp_path / "cache")


@pytest.mark.parametrize("name", RIGHT)
def test_right_runs_keep_their_keys_and_their_results(name, cache, monkeypatch):
    fresh = measure(RIGHT[name])
    monkeypatch.delattr("fcmi.training.runner.Runner.train")
    xr.testing.assert_allclose(measure(RIGHT[name], cache=cache), fresh, atol=1e-5)


@pytest.mark.parametrize("name", WRONG)
def test_wrong_runs_are_trained_again_once(name, cache):
    with trained_runs() as trained:
        stores = [measure(WRONG[name], cache=cache) for _ in range(2)]
    assert len(trained) == 2
    xr.testing.assert_equal(stores[1], measure(WRONG[name]))


def test_new_runs_join_those_of_the_release(cache):
    with trained_runs() as trained:
        store = measure(RIGHT["probabilities"], cache=cache, masks=3, scores=True)
    assert trained == [(0, 2)]
    xr.testing.assert_allclose(store, measure(RIGHT["probabilities"], masks=3, scores=True))
