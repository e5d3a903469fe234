"""Files that must make way. They are moved to results/superseded/, and never deleted."""

import re
import zipfile
from collections.abc import Collection, Iterable
from pathlib import Path

from fcmi.base.errors import FcmiError
from fcmi.base.files import file_checksum
from fcmi.workflow import paths

OF_POINTS = ("stores", "bounds", "corrected", "studies", "audits", "reports")
"""The folders of results/ that hold files for each point of an experiment."""


def set_aside(files: Iterable[Path]) -> None:
    for file in files:
        place = paths.SUPERSEDED / file.as_posix().removeprefix(f"{paths.RESULTS}/")
        if place.is_file():
            place = place.with_stem(f"{place.stem}.{file_checksum(file)[:8]}")
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)


def files_of_old_points(experiment: str, points: Collection[str]) -> list[Path]:
    """The stores and tables of an experiment that are of none of its present `points`."""
    files = (f for folder in OF_POINTS for f in (paths.RESULTS / folder / experiment).rglob("n*"))
    return sorted(
        f for f in files if re.fullmatch(paths.POINT_NAME, f.stem) and f.stem not in points
    )


def is_usable(file: Path) -> bool:
    """Whether a file that lies under a key exists, is whole, and can be trusted."""
    if file.suffix == ".safetensors" and file.exists():
        from fcmi.pretrained.weights import fetched_commit

        try:
            fetched_commit(file)
        except FcmiError:
            return False
        return True
    if file.parent.name in ("features", "models"):
        from fcmi.pretrained.models import COMMIT_FILE
        from fcmi.runs.earlier_releases import is_outdated

        is_whole = zipfile.is_zipfile(file) or (file / COMMIT_FILE).is_file()
        return is_whole and not is_outdated(file)
    return zipfile.is_zipfile(file)
