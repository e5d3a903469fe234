"""The folders that other tools leave, as arguments of `audit`. No pickle is loaded."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fcmi.errors import FcmiError

MEMBERSHIPS, SIGNALS = "memberships.npy", "signals/rmia_signals.npy"


def read_folder(folder: Path, epoch: int | None = None) -> dict[str, Any]:
    runs = sorted({file.parent for file in [*folder.glob("*/keep.npy"), *folder.glob("*/scores")]})
    is_metered = any((folder / name).exists() for name in (MEMBERSHIPS, "models/" + MEMBERSHIPS))
    if bool(runs) == is_metered:
        raise FcmiError(
            f"{folder} must hold either a folder for each run with keep.npy and scores/, as LiRA's "
            f"program leaves, or {MEMBERSHIPS} and {SIGNALS}, as ML Privacy Meter does"
        )
    if is_metered and epoch is not None:
        raise FcmiError(f"--epoch: {folder} is ML Privacy Meter's, which has no epochs")
    scores, members = _of_privacy_meter(folder) if is_metered else _of_lira(runs, epoch)
    scores, members = (xr.DataArray(a, dims=("run", "example")) for a in (scores, members))
    return {
        "scores": scores,
        "members": members,
        "signal": "probability" if is_metered else "logit",
    }


def _of_privacy_meter(folder: Path) -> tuple[Any, Any]:
    file = next(f for f in (folder / MEMBERSHIPS, folder / "models" / MEMBERSHIPS) if f.exists())
    members, signals = _array(file, 2), _array(folder / SIGNALS, 2)
    if signals.shape != members.shape[::-1]:
        raise FcmiError(
            f"{folder / SIGNALS} has shape {signals.shape}, but must be (example, run), which by "
            f"{MEMBERSHIPS} is {members.shape[::-1]}"
        )
    return signals.T, members


def _of_lira(runs: list[Path], epoch: int | None) -> tuple[Any, Any]:
    """An example's score is the mean over its augmentations."""
    files = [
        {int(f.stem): f for f in run.glob("scores/*.npy") if f.stem.isdecimal()} for run in runs
    ]
    wanted = max((number for own in files for number in own), default=0) if epoch is None else epoch
    scores, members = [], []
    for run, own in zip(runs, files, strict=True):
        if wanted not in own:
            raise FcmiError(
                f"{run} has no scores of epoch {wanted}. Finish that run or move it away, or give "
                "another --epoch"
            )
        scores.append(_array(own[wanted], 2).mean(1))
        members.append(_array(run / "keep.npy", 1))
        if not len(scores[-1]) == len(members[-1]) == len(members[0]):
            raise FcmiError(
                f"{run} has {len(scores[-1])} scores and {len(members[-1])} entries in keep.npy, "
                f"and {runs[0].name} has {len(members[0])} examples"
            )
    return np.stack(scores), np.stack(members)


def _array(file: Path, axes: int) -> np.ndarray:
    try:
        with file.open("rb") as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
    except (OSError, ValueError, EOFError, MemoryError) as error:
        raise FcmiError(f"cannot read {file}: {getattr(error, 'strerror', error)}") from error
    if array.ndim != axes or array.dtype.kind not in "biuf":
        raise FcmiError(
            f"{file} has shape {array.shape} and type {array.dtype}, not {axes} axes of numbers"
        )
    return array
