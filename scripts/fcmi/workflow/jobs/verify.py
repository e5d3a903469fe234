"""Print and save what each replay showed, and check the checksums in the provenance files."""

import json
from pathlib import Path

import pandas as pd

from fcmi.base.errors import FcmiError, about
from fcmi.base.files import file_checksum
from fcmi.results import write_csv
from fcmi.runs.checking import CONFIRMING
from fcmi.runs.replay import Verdict

COLUMNS = ["experiment", "n", "supersample", "run", "folder", "replay", "difference", "usual"]


def main(replays: list[Path], notices: list[str]) -> None:
    found = (row for file in replays for row in json.loads(file.read_bytes()))
    rows = [dict(zip(COLUMNS, row, strict=False)) for row in found]
    write_csv(pd.DataFrame(rows, columns=COLUMNS, dtype=object), Path("results/verify.csv"))
    for row in rows:
        sizes = " ({difference:.4f}; two runs: {usual:.4f})" * (row.get("usual") is not None)
        print(("{experiment}, n = {n}: {replay}" + sizes).format(**row))
    files = [pair for each in Path("figures").glob("*.provenance.json") for pair in _traced(each)]
    altered = sorted({path for path, checksum in files if file_checksum(path) != checksum})
    print(f"Checksums in provenance files: {len(files)}. Altered files: {len(altered)}.")
    passing = (*CONFIRMING, Verdict.VARIES, Verdict.ELSEWHERE)
    if failed := [row["folder"] for row in rows if row["replay"] not in passing]:
        raise FcmiError(
            f"the runs in {', '.join(failed)} are not what their learner gives now. To train them "
            "anew, move their folder of results/runs/ away, and run your targets with --forceall"
        )
    if altered:
        raise FcmiError(f"these differ from what their provenance records: {', '.join(altered)}")
    if notices:
        raise FcmiError(f"{notices[0]}, and cannot be checked")
    if not any(row["replay"] in CONFIRMING for row in rows):
        raise FcmiError("no run was confirmed. Put the stores in results/stores/EXPERIMENT/")


def _traced(provenance: Path) -> list[tuple[str, str]]:
    """Each file that is here and that a provenance file names, with its recorded checksum."""
    with about(provenance):
        try:
            traced = json.loads(provenance.read_bytes())
            pairs = [
                *traced["sha256"].items(),
                *((s["path"], s["sha256"]) for s in traced["stores"]),
            ]
        except (ValueError, LookupError, TypeError):
            raise FcmiError("it is damaged") from None
    return [(path, checksum) for path, checksum in pairs if Path(path).is_file()]
