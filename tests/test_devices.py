import threading
from contextlib import ExitStack

import pytest
import torch

from fcmi.errors import FcmiError
from fcmi.runs.devices import claim_device, claim_slot


def test_jobs_spread_over_gpus_and_wait_when_all_are_full(tmp_path):
    def claim():
        return claim_slot(["a", "b"], 2, tmp_path)

    def late_job():
        with claim() as index:
            late.append(index)

    late, waiting = [], threading.Thread(target=late_job)
    with ExitStack() as jobs:
        assert [jobs.enter_context(claim()) for _ in range(3)] == [0, 1, 0]
        with claim() as last:
            waiting.start()
            waiting.join(0.3)
            assert (last, late) == (1, [])
        waiting.join(60)
    assert late == [1]


def test_cuda_without_a_gpu_is_an_error_and_auto_is_the_cpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(FcmiError, match="torch finds no GPU"), claim_device("cuda", 1):
        pass
    with claim_device("auto", 1) as device:
        assert device == ("cpu", "cpu")
