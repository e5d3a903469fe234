import os
import threading
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from unittest import mock

import numpy as np
import pytest
import torch

from fcmi.base.errors import FcmiError
from fcmi.learners.base import Machine
from fcmi.learners.devices import _torchs_gpus, claim_device, claim_slot, prove
from fcmi.learners.numerics import gpu_numerics
from fcmi.learners.torch.modules import Inputs, Plain
from fcmi.learners.torch.networks import Stacked
from fcmi.workflow.jobs import check_gpu
from loops import measure
from project import STORE, job_counts, toy_data
from stock import ADAM, image_task, make_learner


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
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(FcmiError, match="torch finds no GPU"), claim_device("cuda", 1):
        pass
    with claim_device("auto", 1) as device:
        assert device == ("cpu", "cpu")


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """A stand-in for nvidia-smi that lists two GPUs."""
    (tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\necho 'GPU 0: V100 (UUID: a)'\necho 'GPU 1: V100 (UUID: b)'\n"
    )
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_auto_never_takes_the_cpu_in_silence_beside_a_gpu(driver, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with (
        pytest.raises(FcmiError, match=r"cannot use GPU 0: V100.* Install a build"),
        claim_device("auto", 1),
    ):
        pass
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with claim_device("auto", 1) as device:
        assert device == ("cpu", "cpu")


def test_a_gpu_without_kernels_gives_one_message(monkeypatch):
    def no_kernel(*arguments):
        raise RuntimeError("CUDA error: no kernel image is available\nFor debugging consider")

    prove("cpu", "processor")
    monkeypatch.setattr(torch.nn.functional, "conv2d", no_kernel)
    with pytest.raises(
        FcmiError, match=r"cannot run on the V100: CUDA error: no kernel .*able\. Install"
    ):
        prove("cpu", "V100")


@pytest.mark.snakemake
def test_snakemake_starts_no_more_gpu_jobs_than_have_a_place(driver, project, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "7")  # One of the two, which torch cannot find.
    options = "--cores", "4", "--config", "jobs_per_gpu=1"
    output = project.run(STORE, *options, fails=True, learner={"module": "a.b"})
    assert job_counts(output)["train"] == 2 and output.count("localrule train:") == 1
    assert "cannot use GPU 0: V100" in output


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """Runs are trained on the CPU, under the settings that a GPU would get."""
    monkeypatch.setattr(
        "fcmi.learners.devices.claim_device", lambda *_: nullcontext(("cuda:0", "A100"))
    )
    monkeypatch.setattr("fcmi.runs.train.Machine", lambda *_: Machine("cpu"))


def test_a_store_records_how_the_gpu_computed(as_on_a_gpu):
    seen = []

    def factory():
        seen.append((torch.backends.cudnn.allow_tf32, torch.are_deterministic_algorithms_enabled()))
        return torch.nn.Linear(3, 2)

    learner = {"module": factory, "epochs": 1}
    plain = measure(learner, *toy_data())
    chosen = measure(learner | {"precision": "tf32"}, *toy_data(), seeding="fixed")
    assert (seen[0], seen[-1]) == ((False, False), (True, True))
    assert (plain.tf32, plain.deterministic, chosen.tf32, chosen.deterministic) == (
        "false",
        "false",
        "true",
        "true",
    )
    assert torch.backends.cudnn.allow_tf32 and not torch.are_deterministic_algorithms_enabled()


SWITCHES = {
    "a kernel": (lambda: torch.zeros(3).put_(torch.tensor([0, 0]), torch.ones(2)), False, False),
    "benchmark": (lambda: setattr(torch.backends.cudnn, "benchmark", True), False, False),
    "any kernel": (lambda: torch.use_deterministic_algorithms(False), False, False),
    "products": (lambda: torch.set_float32_matmul_precision("high"), True, True),
    "cudnn": (lambda: setattr(torch.backends.cudnn, "allow_tf32", True), True, True),
    "newer": (lambda: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32"), True, True),
}


@pytest.mark.filterwarnings("ignore:fcmi. seeding is fixed")
@pytest.mark.parametrize("name", SWITCHES)
def test_a_store_records_what_the_users_code_has_switched(as_on_a_gpu, name):
    switch, *expected = SWITCHES[name]

    class Switching(torch.nn.Linear):
        def forward(self, x):
            switch()
            return super().forward(x)

    learner = {"module": lambda: Switching(3, 2), "epochs": 1}
    store = measure(learner, *toy_data(), seeding="fixed")
    assert [store.tf32 == "true", store.deterministic == "true"] == expected
    assert torch.get_float32_matmul_precision() == "highest" and not torch.backends.cudnn.benchmark


@pytest.mark.parametrize("tf32", [False, True])
@pytest.mark.parametrize("before", ["highest", "high", "medium"])
def test_the_precision_of_products_can_be_read_within_a_run_and_after_it(before, tf32):
    with gpu_numerics(False, False, print):  # It puts all back at the end.
        torch.set_float32_matmul_precision(before)
        with gpu_numerics(tf32, False, print):
            assert torch.get_float32_matmul_precision() == ("high" if tf32 else "highest")
        assert torch.get_float32_matmul_precision() == before


@pytest.mark.parametrize("deterministic", [False, True])
def test_cudnn_chooses_its_kernels_unless_the_seed_is_fixed(deterministic):
    with gpu_numerics(False, deterministic, print):
        assert torch.backends.cudnn.benchmark != deterministic


def test_a_kernel_that_is_not_deterministic_is_reported_once():
    said = []
    with gpu_numerics(False, True, said.append) as numerics:
        for _ in range(2):
            torch.zeros(3).put_(torch.tensor([0, 0]), torch.ones(2))
    assert not numerics.deterministic and len(said) == 1 and "put_" in said[0]


def test_a_second_study_is_told_too_and_attention_takes_its_plain_kernel():
    for _ in range(2):
        with gpu_numerics(False, True, print):
            assert torch.is_warn_always_enabled() and torch.backends.cuda.math_sdp_enabled()
            assert not torch.backends.cuda.flash_sdp_enabled()
            assert not torch.backends.cuda.mem_efficient_sdp_enabled()
    assert torch.backends.cuda.flash_sdp_enabled() and not torch.is_warn_always_enabled()


@pytest.mark.parametrize("tf32", [False, True])
def test_tf32_is_switched_after_a_library_has_set_the_newer_flag(tf32):
    backends = torch.backends
    operations = backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn
    with gpu_numerics(False, False, print):  # It puts all back at the end.
        backends.cuda.matmul.fp32_precision = "tf32"
        with pytest.raises(RuntimeError, match="mix of the legacy and new"):
            print(backends.cuda.matmul.allow_tf32)
        with gpu_numerics(tf32, False, print):
            assert {op.fp32_precision for op in operations} == {"tf32" if tf32 else "ieee"}
            assert backends.cuda.matmul.allow_tf32 == backends.cudnn.allow_tf32 == tf32
        assert [op.fp32_precision for op in operations] == ["tf32", "ieee", "ieee"]


@pytest.mark.parametrize("code", [2, 46])
def test_a_full_or_busy_gpu_is_not_blamed_on_torch(monkeypatch, code):
    def refused(*arguments):
        error = torch.AcceleratorError("CUDA error")
        error.error_code = code
        raise error

    monkeypatch.setattr(torch.nn.functional, "conv2d", refused)
    with pytest.raises(FcmiError, match=r"the A100 is full, or takes one process .* jobs_per_gpu"):
        prove("cpu", "A100")


def test_cublas_is_configured_before_its_first_call(monkeypatch):
    seen, name = [], "CUBLAS_WORKSPACE_CONFIG"
    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != name})
    monkeypatch.setattr("fcmi.learners.devices._torchs_gpus", lambda: ["stand-in"])
    monkeypatch.setattr("fcmi.learners.devices.prove", lambda *_: seen.append(os.environ.get(name)))
    with mock.patch("torch.cuda"), claim_device("cuda", 1):
        assert seen == [":4096:8"]


def test_the_stack_follows_the_free_memory(monkeypatch):
    def together(free, **settings):
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (int(free * 1e9), int(80e9)))
        return make_learner({"network": "cnn"} | settings, device="cuda:0", jobs_per_gpu=2).together

    assert (together(80), together(0.01)) == (32, 1)
    assert 1 < together(8, width=16) < together(80, width=16) < 30


@pytest.mark.slow
def test_a_stack_that_runs_out_of_memory_is_split_and_goes_on(monkeypatch):
    task, sizes = replace(image_task(8, 5), output="probabilities"), []
    whole, build = make_learner(ADAM)(task), Stacked.__init__

    def at_most_two(self, networks, inputs):
        sizes.append(len(networks))
        if len(networks) > 2:
            raise torch.OutOfMemoryError
        build(self, networks, inputs)

    monkeypatch.setattr(Stacked, "__init__", at_most_two)
    trainer = make_learner(ADAM)
    for _ in range(2):
        np.testing.assert_allclose(trainer(task).outputs, whole.outputs, atol=1e-8)
    assert sizes == [5, 2, 3, 2, 2, 2]


def test_a_mig_slice_is_counted_once_cuda_has_started_and_is_a_place_of_its_own(monkeypatch):
    started = []

    def properties(index):
        assert index == 0, "no such device"
        started.append(index)
        return mock.Mock(uuid="parent")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_properties", properties)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1 if started else 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "MIG-a/1,MIG-b/1")
    assert _torchs_gpus() == ["MIG-a-1"]


def test_off_the_cpu_images_stay_bytes_and_give_the_same_batches():
    x, rows = image_task(4, shape=(3, 5, 5)).x, torch.tensor([5, 0])
    options = torch.float32, True, (0.4, 0.5, 0.6), (0.2,)
    whole, by_batch = (Inputs(x, device, *options) for device in ("cpu", "cpu:0"))
    assert (whole.x.dtype, by_batch.x.dtype) == (torch.float32, torch.uint8)
    assert torch.equal(whole.batch(rows), by_batch.batch(rows))


def test_a_frozen_lstm_is_in_training_mode_for_cudnn_and_drops_nothing():
    lstm, x = torch.nn.LSTM(3, 3, 2, dropout=0.5), torch.randn(4, 3)
    expected = lstm.eval()(x)[0]
    Plain(lstm, None, [lstm]).train()
    assert lstm.training and torch.equal(lstm(x)[0], expected)


def test_momentum_starts_for_a_layer_whose_first_gradient_is_late():
    class Late(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.a, self.b, self.steps = torch.nn.Linear(3, 3), torch.nn.Linear(3, 2), 0

        def forward(self, x):
            self.steps += 1
            return self.b(x if self.steps == 1 else self.a(x))

    learner = {"module": Late, "optimizer": "sgd", "momentum": 0.9, "epochs": 3}
    fused = measure(learner, *toy_data(), loss="brier")
    plain = partial(torch.optim.SGD, fused=False)
    with (
        mock.patch.object(torch.optim, "SGD", lambda *a, fused, **k: plain(*a, **k)),
        mock.patch("fcmi.learners.torch.trainer._start_momentum"),
    ):
        expected = measure(learner, *toy_data(), loss="brier")
    np.testing.assert_allclose(fused["loss"], expected["loss"], 1e-5)


def test_the_check_of_a_gpu_node(tmp_path, monkeypatch):
    monkeypatch.setattr("fcmi.learners.devices.claim_device", lambda *_: nullcontext(("cpu", "X1")))
    check_gpu.main(tmp_path / "checked")
    assert (tmp_path / "checked").read_text().endswith(") works on the X1.\n")
