"""The workflow's training job, from files to a store, without Snakemake."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale
from sklearn.svm import SVC

from fcmi.base.errors import FcmiError
from fcmi.base.files import write_arrays
from fcmi.data.pool import pool_from_arrays
from fcmi.data.sampling import draw_masks
from fcmi.data.supersamples import from_pool
from fcmi.learners.estimator import EstimatorSettings
from fcmi.runs.files import RunFile
from fcmi.runs.keys import Training
from fcmi.runs.merge import build_store
from fcmi.runs.settings import Placement, Protocol
from fcmi.runs.sources import UserCode
from fcmi.workflow.jobs.train import PlannedTraining, main
from fcmi.workflow.markers import Marker
from loops import assert_as_by_hand, trained_runs

X, Y = (part[:120] for part in load_wine(return_X_y=True))
X = scale(X)
KERNEL = EstimatorSettings(estimator="sklearn.svm.SVC", params={"kernel": "precomputed"})
LOGISTIC = EstimatorSettings(estimator="sklearn.linear_model.LogisticRegression")


@pytest.fixture
def job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(learner, x, y, n=12, runs=range(3), **protocol):
        pool, protocol = pool_from_arrays(x, y, False), Protocol(masks=len(runs), **protocol)
        samples, masks = tmp_path / "samples.npz", tmp_path / "masks.npz"
        (data := from_pool(pool, n, 0, [0])).write(samples)
        write_arrays(masks, supersample=[0], run=runs, mask=draw_masks(n, 0, 0, runs)[None])
        code = UserCode.of(learner.references())
        planned = PlannedTraining(
            experiment="study",
            training=Training.declared(protocol, learner, code, "pool"),
            code=code.fingerprint,
            labels=pool.labels,
            is_embedded=False,
            placement=Placement(),
            may_requeue=False,
            subject="study",
        )
        marker = Path("results/trained/study/block.done")
        main(samples, masks, None, f"0-{runs[-1]}", planned, False, marker)
        records = RunFile.read(Path(Marker.read(marker).run_file)).records
        return build_store([records], data, protocol.described(learner, n, "code", pool.labels))

    return run


@pytest.mark.parametrize("n", [60, 12])
def test_a_precomputed_kernel_is_cut_to_the_training_set(job, n):
    assert_as_by_hand(job(KERNEL, X @ X.T, Y, n), SVC(kernel="linear"), X, Y)


def test_runs_with_scores_serve_a_study_without(job):
    scored = job(LOGISTIC, X, Y, scores=True)
    with trained_runs() as trained:
        xr.testing.assert_equal(job(LOGISTIC, X, Y), scored.drop_vars("score"))
    assert not trained


def test_a_job_fits_its_poorest_training_set_first(job):
    with trained_runs() as trained, pytest.raises(FcmiError, match=r"run [1-9].*larger n"):
        job(LOGISTIC, X, np.arange(120) % 9 == 4, runs=range(30))
    assert not trained
