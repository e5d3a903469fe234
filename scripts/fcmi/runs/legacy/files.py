"""What the files of earlier releases lack."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from fcmi.errors import FcmiError
from fcmi.files import write_text
from fcmi.runs.runfiles import KEPT, link, run_files_in

CLAIM = "code.txt"


def keep_blocks(folder: Path) -> None:
    """Give a second name to each block that lacks one, as those of fcmi 1.0 do."""
    files = set(run_files_in(folder))
    for file in files:
        if file.suffix == ".npz" and file.with_suffix(KEPT) not in files:
            with suppress(FcmiError, OSError):  # What cannot be written cannot be deleted either.
                link(file, file.with_suffix(KEPT))


def claimed_by(folder: Path) -> str | None:
    """The fingerprint of the user's files that the runs of a key belong to, if it is recorded."""
    with suppress(OSError):
        return (folder / CLAIM).read_text(errors="replace").strip() or None
    return None


def claim_folder(folder: Path, fingerprint: str) -> None:
    if not claimed_by(folder):
        with suppress(FcmiError, OSError):
            write_text(folder / CLAIM, f"{fingerprint}\n")


def upgraded_supersamples(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """The arrays of a file of supersamples, as they are written today."""
    if "sizes" not in arrays:  # 1.0 wrote (supersample, pair, side, ...).
        arrays["sizes"] = np.ones(arrays["y"].shape, int)
        for name in arrays.keys() & {"x", "y"}:
            arrays[name] = arrays[name].reshape(-1, *arrays[name].shape[3:])
    arrays.setdefault("is_grouped", np.asarray(arrays.get("most_rows", 0) > 0))
    if "example" in arrays and "group" not in arrays:
        arrays.setdefault("pool_rows", arrays["example"].ravel())
    return arrays
