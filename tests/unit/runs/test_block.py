"""The workflow's training job, from files to a store, without Snakemake."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from fcmi.data.arrays import pool_from_arrays
from fcmi.data.sampling import draw_masks
from fcmi.data.supersamples import from_pool
from fcmi.errors import FcmiError
from fcmi.files import read_arrays, write_arrays
from fcmi.runs.block import Job, train_block
from fcmi.runs.draws import read_supersamples
from fcmi.runs.merge import build_store
from fcmi.runs.runfiles import read_runs
from fcmi.runs.settings import Placement, ProtocolSettings
from fcmi.runs.userfiles import UserFiles
from fcmi.training.kinds.estimator import EstimatorSettings
from fcmi.training.kinds.function import FunctionSettings
from fcmi.training.repairs import Repairs, needs_inspection, repairs_of
from fcmi.training.runner import Runner
from loops import assert_as_by_hand, trained_runs

X, Y = (part[:120] for part in load_wine(return_X_y=True))
X = scale(X)
KERNEL = EstimatorSettings(estimator="sklearn.svm.SVC", params={"kernel": "precomputed"})
LOGISTIC = EstimatorSettings(estimator="sklearn.linear_model.LogisticRegression")


@pytest.fixture
def job(tmp_path):
    def train(learner, x, y, n=12, runs=range(3), written_by_1_1=False, **protocol):
        pool, protocol = (
            pool_from_arrays(x, y, False),
            ProtocolSettings(masks=len(runs), **protocol),
        )
        samples, masks = tmp_path / "samples.npz", tmp_path / "masks.npz"
        from_pool(pool, n, 0, [0]).write(samples)
        if written_by_1_1:
            kept = read_arrays(samples, "x", "y", "sizes", "classes", "example", "checksum")
            write_arrays(samples, **kept, most_rows=0)
        write_arrays(masks, supersample=[0], run=runs, mask=draw_masks(n, 0, 0, runs)[None])
        training = protocol.training(learner, "draw", "code", Repairs())
        output = tmp_path / training.key / f"n{n}/s0-0_r{runs[0]}-{runs[-1]}.npz"
        given = Job("study", training, UserFiles(), Placement(), labels=pool.labels)
        train_block(given, samples, masks, output)
        description = protocol.described(learner, n, "code", pool.labels)
        return build_store([read_runs(output)], read_supersamples([samples]), description)

    return train


@pytest.mark.parametrize(("n", "written_by_1_1"), [(60, False), (12, False), (60, True)])
def test_a_precomputed_kernel_is_cut_to_the_training_set(job, n, written_by_1_1):
    store = job(KERNEL, X @ X.T, Y, n, written_by_1_1=written_by_1_1)
    assert_as_by_hand(store, SVC(kernel="linear"), X, Y)


def test_a_kernels_runs_get_a_new_key():
    assert needs_inspection(KERNEL, (0, 1)) and repairs_of(KERNEL, (0, 1)).pairwise
    assert not needs_inspection(LOGISTIC, (0, 1)) and repairs_of(LOGISTIC, (0, 1)) == Repairs()


def test_runs_with_scores_serve_a_study_without(job):
    scored = job(LOGISTIC, X, Y, scores=True)
    with trained_runs() as trained:
        xr.testing.assert_equal(job(LOGISTIC, X, Y), scored.drop_vars("score"))
    assert not trained


def test_a_job_fits_its_poorest_training_set_first(job):
    with trained_runs() as trained, pytest.raises(FcmiError, match=r"run [1-9].*larger n"):
        job(LOGISTIC, X, np.arange(120) % 9 == 4, runs=range(30))
    assert not trained


def test_a_later_job_takes_the_form_of_the_first(job, tmp_path, capsys):
    (tmp_path / "learner.py").write_text("def f(a, b, x, seed):\n    return x[:, 0] > 0\n")
    learner, frame = FunctionSettings(function=f"{tmp_path}/learner.py:f"), pd.DataFrame(X)
    job(learner, frame, Y)
    assert "warning: study: the learner raised" in capsys.readouterr().out
    with trained_runs() as trained, mock.patch.object(Runner, "_first_that_works", None):
        assert "array" in job(learner, frame, Y, runs=range(4)).attrs["form"]
    assert trained == [(0, 3)]
