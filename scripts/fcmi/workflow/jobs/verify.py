"""Print and save what each replay showed, and fail if any found stale runs."""

import csv
import json
from pathlib import Path

from fcmi.base.errors import FcmiError
from fcmi.base.files import atomic
from fcmi.runs.replay import Verdict


def main(replays: list[Path]) -> None:
    rows = [row for file in replays for row in json.loads(file.read_bytes())]
    with atomic("results/verify.csv") as temporary, temporary.open("w", newline="") as stream:
        csv.writer(stream).writerows(
            [("experiment", "n", "supersample", "run", "folder", "replay"), *rows]
        )
    print("\n".join(f"{row[0]}, n = {row[1]}: {row[-1]}" for row in rows) or "No runs are stored.")
    if stale := [row[-2] for row in rows if row[-1] == Verdict.STALE]:
        raise FcmiError(
            f"the runs in {', '.join(stale)} are not what their learner gives now. To train them "
            "anew, move that away and run your targets with --forceall"
        )
