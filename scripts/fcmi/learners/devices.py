"""Choose a job's device, prove that it works, and spread a machine's jobs over its GPUs."""

import getpass
import os
import platform
import re
import shutil
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from fcmi.base.errors import FcmiError
from fcmi.learners.numerics import Numerics, gpu_numerics

OTHER_BUILD = (
    "Install a build of torch for this GPU and driver, from pytorch.org/get-started: one for "
    "CUDA 12 serves older ones. Or set device to cpu"
)
FULL_OR_BUSY = (2, 46)
"""CUDA's codes for a GPU with no memory left, and for one that another process holds alone."""


@dataclass(frozen=True)
class ClaimedDevice:
    """A device that this process has claimed."""

    device: str
    """As torch names it."""
    model: str
    numerics: Numerics | None = None
    """How it computes, if it is a GPU."""


@contextmanager
def placed(
    choice: str,
    jobs_per_gpu: int,
    tf32: bool = False,
    deterministic: bool = False,
    warn: Callable[[str], object] = warnings.warn,
) -> Iterator[ClaimedDevice]:
    """Claim a device that works and, if it is a GPU, set how it computes."""
    with claim_device(choice, jobs_per_gpu) as (device, model):
        if device == "cpu":
            yield ClaimedDevice(device, model)
        else:
            with gpu_numerics(tf32, deterministic, warn) as numerics:
                yield ClaimedDevice(device, model, numerics)


@contextmanager
def claim_device(choice: str, jobs_per_gpu: int) -> Iterator[tuple[str, str]]:
    """Yield torch's name for a device, and its model. `choice` is auto, cpu or cuda."""
    gpus = [] if choice == "cpu" else _torchs_gpus()
    if not gpus:
        _refuse_the_cpu(choice)
        yield "cpu", "cpu"
        return
    import torch

    # Deterministic products need it, and some versions of torch read it only at their first one.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    locks = Path(tempfile.gettempdir()) / f"fcmi-gpus-{getpass.getuser()}"
    with claim_slot(gpus, jobs_per_gpu, locks) as index:
        model = torch.cuda.get_device_name(index)
        prove(f"cuda:{index}", model)
        with torch.cuda.device(index):
            yield f"cuda:{index}", model


@cache
def processor() -> str:
    """The kind of CPU. Two kinds may round a sum differently."""
    text = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    found = re.findall(r"^(?:model|model name|cpu family|CPU part)\s*: (.*)", text, re.M)
    return " ".join(dict.fromkeys(found)) or platform.processor()


def drivers_gpus() -> list[str]:
    """The GPUs that this process may use, as NVIDIA's driver lists them. It loads no torch."""
    if not shutil.which("nvidia-smi"):
        return []
    try:
        listed = subprocess.run(
            ["nvidia-smi", "-L"], capture_output=True, text=True, timeout=60
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    gpus = [line.partition(" (UUID")[0] for line in listed.splitlines() if line.startswith("GPU ")]
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return gpus
    return gpus[: sum(name.strip() not in ("", "-1", "NoDevFiles") for name in visible.split(","))]


def _torchs_gpus() -> list[str]:
    import torch

    with warnings.catch_warnings(action="ignore"):  # One message follows in their place.
        if not torch.cuda.is_available():
            return []
        # This starts CUDA. Until then, torch counts the parent GPUs of MIG slices.
        first = torch.cuda.get_device_properties(0)
        others = map(torch.cuda.get_device_properties, range(1, torch.cuda.device_count()))
        names = [str(properties.uuid) for properties in (first, *others)]
    # The MIG slices of one GPU are separate places, though torch may give them one name.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")[0]
    return [re.sub(r"\W", "-", visible)] if visible.startswith("MIG-") else names


def _refuse_the_cpu(choice: str) -> None:
    if choice != "cpu" and (gpus := drivers_gpus()):
        raise FcmiError(
            f"{described_build()} cannot use {gpus[0]}: the driver is too old, or it is "
            f"built for CPUs only. {OTHER_BUILD}"
        )
    if choice == "cuda":
        raise FcmiError("device is cuda, but torch finds no GPU here. Set device to cpu or auto")


def described_build() -> str:
    import torch

    return f"torch {torch.__version__} (CUDA {torch.version.cuda or 'none'})"


def prove(device: str, model: str) -> None:
    """torch reports a GPU as available even if it has no kernels for it."""
    import torch

    try:
        ones = torch.ones(1, 1, 4, 4, device=device)
        total = (torch.nn.functional.conv2d(ones, ones) * (ones @ ones)).sum().item()
    except RuntimeError as error:
        code = getattr(error, "error_code", None)
        if isinstance(error, torch.OutOfMemoryError) or code in FULL_OR_BUSY:
            raise FcmiError(
                f"the {model} is full, or takes one process at a time and has one. Lower "
                "jobs_per_gpu, or choose another GPU with CUDA_VISIBLE_DEVICES"
            ) from None
        cause = str(error).partition("\n")[0]
        raise FcmiError(
            f"{described_build()} cannot run on the {model}: {cause}. {OTHER_BUILD}"
        ) from None
    if total != 16 * 4 * 16:
        raise FcmiError(f"{described_build()} computes wrong results on the {model}. {OTHER_BUILD}")


@contextmanager
def claim_slot(gpus: Sequence[str], slots: int, folder: Path) -> Iterator[int]:
    """Hold a place on a GPU, an idle one first, waiting while all are taken.

    Snakemake counts GPUs but assigns none. The system frees a lock when its job is killed.
    """
    while True:
        for slot, (index, gpu) in product(range(slots), enumerate(gpus)):
            try:
                held = FileLock(folder / f"{gpu}-{slot}.lock").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield index
            return
        time.sleep(1)
