"""Choose the device for a training job, and spread the jobs of one machine over its GPUs."""

import getpass
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path

from filelock import FileLock, Timeout

from fcmi.errors import FcmiError


@contextmanager
def claim_device(choice: str, jobs_per_gpu: int) -> Iterator[tuple[str, str]]:
    """Yield torch's name for a device, and its model. `choice` is auto, cpu or cuda."""
    gpus = [] if choice == "cpu" else _visible_gpus()
    if choice == "cuda" and not gpus:
        raise FcmiError("device is cuda, but torch finds no GPU here. Set device to cpu or auto")
    if not gpus:
        yield "cpu", "cpu"
        return
    import torch

    locks = Path(tempfile.gettempdir()) / f"fcmi-gpus-{getpass.getuser()}"
    with claim_slot(gpus, jobs_per_gpu, locks) as index, torch.cuda.device(index):
        yield f"cuda:{index}", torch.cuda.get_device_name(index)


def _visible_gpus() -> list[str]:
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return [str(torch.cuda.get_device_properties(index).uuid) for index in range(count)]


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
