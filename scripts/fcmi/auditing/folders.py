"""Studies as other tools leave them: LiRA's program, its PyTorch port, and ML Privacy Meter."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fcmi.base.errors import FcmiError

METER_MEMBERS = ("memberships.npy", "models/memberships.npy")
METER_SCORES = ("signals/rmia_signals.npy", "signals/loss_signals.npy")
"""Both hold the true class's probability."""
LIRA_FILES = ("keep.npy", "scores", "scores.npy")


def read_folder(folder: Path, epoch: int | None = None) -> dict[str, Any]:
    """The arguments of `fcmi.audit`, from another tool's folder."""
    runs = sorted({file.parent for name in LIRA_FILES for file in folder.glob(f"*/{name}")})
    is_metered = any((folder / name).exists() for name in METER_MEMBERS)
    if bool(runs) == is_metered:
        raise FcmiError(
            f"{folder} must hold either a folder for each run with keep.npy and scores/ or "
            f"scores.npy, as LiRA's programs leave, or {METER_MEMBERS[0]} and {METER_SCORES[0]}, "
            "as ML Privacy Meter does"
        )
    if is_metered and epoch is not None:
        raise FcmiError(f"--epoch: {folder} is ML Privacy Meter's, which has no epochs")
    scores, members = _read_privacy_meter(folder) if is_metered else _read_lira(runs, epoch)
    scores, members = (xr.DataArray(a, dims=("run", "example")) for a in (scores, members))
    signal = "probability" if is_metered else "logit"
    return {"scores": scores, "members": members, "signal": signal}


def _read_privacy_meter(folder: Path) -> tuple[Any, Any]:
    of_members, of_scores = (
        next((folder / name for name in names if (folder / name).exists()), folder / names[0])
        for names in (METER_MEMBERS, METER_SCORES)
    )
    members, signals = read_array(of_members, 2), read_array(of_scores, 2)
    if signals.shape[1] == len(members) and len(signals) < members.shape[1]:
        raise FcmiError(
            f"{of_scores} has {len(signals):,} of the {members.shape[1]:,} examples, and the tool "
            "does not save which. Remove `data_size` under `audit` in its config, delete signals/, "
            "and run it again"
        )
    if signals.shape != members.shape[::-1]:
        raise FcmiError(
            f"{of_scores} has shape {signals.shape}, but must be (example, run), which by "
            f"{of_members.name} is {members.shape[::-1]}"
        )
    return signals.T, members


def _read_lira(runs: list[Path], epoch: int | None) -> tuple[Any, Any]:
    """The scores and members of LiRA's runs. A score is the mean over the augmentations."""
    scores, members = [], []
    for run in runs:
        scores.append(read_array(_scores_file(run, epoch), 2).mean(1))
        members.append(read_array(run / "keep.npy", 1))
        if not len(scores[-1]) == len(members[-1]) == len(members[0]):
            raise FcmiError(
                f"{run} has {len(scores[-1])} scores and {len(members[-1])} entries in keep.npy, "
                f"and {runs[0].name} has {len(members[0])} examples"
            )
    return np.stack(scores), np.stack(members)


def _scores_file(run: Path, epoch: int | None) -> Path:
    """By default that of the run's own last epoch, as in the authors' program."""
    files = {int(f.stem): f for f in run.glob("scores/*.npy") if f.stem.isdecimal()}
    if epoch is None:
        return files[max(files)] if files else run / "scores.npy"
    if epoch not in files:
        raise FcmiError(
            f"{run} has no scores of epoch {epoch}. Finish that run or move it away, or give "
            "another --epoch"
        )
    return files[epoch]


def read_array(file: Path, *axes: int) -> np.ndarray:
    """The numbers in a .npy file, with one of these numbers of `axes`. No pickle is loaded."""
    try:
        with file.open("rb") as stream:
            array = np.lib.format.read_array(stream, allow_pickle=False)
    except (OSError, ValueError, EOFError, MemoryError) as error:
        cause = getattr(error, "strerror", None) or f"{error}. It must be from numpy.save"
        raise FcmiError(f"cannot read {file}: {cause}") from error
    if array.ndim not in axes or array.dtype.kind not in "biuf" or not array.size:
        raise FcmiError(
            f"{file} has shape {array.shape} and type {array.dtype}, not {axes[0]} axes of numbers"
        )
    return array
