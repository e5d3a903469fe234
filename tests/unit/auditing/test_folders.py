"""The folders of other tools."""

import numpy as np
import pytest

import fcmi
from fcmi.auditing.folders import read_folder

RNG = np.random.default_rng(0)
MEMBERS = RNG.random((4, 50)) < 0.5
SCORES = RNG.normal(size=(4, 50, 2))


def saved(folder, name, array):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    np.save(folder / name, array)


@pytest.mark.parametrize("name", ["scores.npy", "scores/{epoch:010}.npy"])
def test_lira_gives_each_runs_own_last_epoch(tmp_path, name):
    for run, (members, scores) in enumerate(zip(MEMBERS, SCORES, strict=True)):
        saved(tmp_path, f"{run}/keep.npy", members)
        saved(tmp_path, f"{run}/{name.format(epoch=1)}", 0 * scores)
        saved(tmp_path, f"{run}/{name.format(epoch=90 + run)}", scores)
    found = read_folder(tmp_path)
    np.testing.assert_array_equal(found["scores"], SCORES.mean(2))
    np.testing.assert_array_equal(found["members"], MEMBERS)


def test_privacy_meters_sample_is_refused_with_the_key_to_remove(tmp_path):
    saved(tmp_path, "models/memberships.npy", MEMBERS)
    saved(tmp_path, "signals/loss_signals.npy", RNG.random((20, 4)))
    with pytest.raises(fcmi.FcmiError, match=r"20 of the 50 examples.*`data_size`"):
        read_folder(tmp_path)


@pytest.mark.slow
def test_a_real_study_of_privacy_meter(large_data):
    """Its authors' RMIA has an AUC of 0.5448 on model 0."""
    from sklearn.metrics import roc_auc_score

    if not (folder := large_data / "privacy-meter-study").exists():
        pytest.skip("FCMI_TEST_DATA does not hold privacy-meter-study/")
    study = read_folder(folder)
    found = fcmi.audit(**study)
    assert found.sizes == "10 runs of 60,000 examples, with complementary masks"
    assert roc_auc_score(study["members"][0], found.evidence[0]) > 0.5448
