"""Look after results/: protect finished runs, drop damaged caches, and set old points aside."""

import json
import re
import zipfile
from pathlib import Path

from fcmi.errors import FcmiError
from fcmi.planning.points import Point
from fcmi.pretrained.weights import fetched_commit
from fcmi.runs.runfiles import keep_blocks

POINT = r"n\d+(\.v\d+)?"
SUPERSEDED = Path("results/superseded")


def prepare_results(points: list[Point]) -> None:
    for folder in {point.run_folder for point in points}:
        keep_blocks(Path(folder))
    variants = [point.variant for point in points]
    archives = {
        Path(file)
        for variant in variants
        for file in (*variant.pool_files(), *variant.features_files())
    }
    for key in {variant.draw_key for variant in variants}:
        for stage in ("supersamples", "masks"):
            archives |= set(Path("results", stage, key).glob("n*/s*.npz"))
    for archive in archives:
        if archive.is_file() and not zipfile.is_zipfile(archive):
            archive.unlink()
    for weights in {Path(file) for variant in variants for file in variant.weights_files()}:
        try:
            fetched_commit(weights)
        except FcmiError:
            weights.unlink()
        except FileNotFoundError:
            pass


def set_old_points_aside(experiment: str, points: list[Point]) -> list[Path]:
    """Move the stores and tables of points that the experiment no longer has, and name them."""
    names = {point.name for point in points}
    old = [
        file
        for stage in ("stores", "bounds", "corrected")
        for file in sorted(Path("results", stage, experiment).glob("n*"))
        if re.fullmatch(POINT + r"\.(nc|csv|txt)", file.name) and file.stem not in names
    ]
    for file in old:
        place = SUPERSEDED / file.relative_to("results")
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)
    return old


def stands_without_its_runs(point: Point) -> bool:
    """Whether the store came here without its runs, and its attributes show that it is current."""
    weights = point.variant.settings.learner.pretrained()
    if not Path(point.store).is_file() or all(Path(f).exists() for f in point.run_files()):
        return False
    if (weights and weights.is_local) or point.variant.settings.loss.function:
        # A store records the paths of these, not their content.
        return False
    import netCDF4

    about, checksum = point.description, point.variant.pool.checksum
    try:
        with netCDF4.Dataset(point.store) as store:
            sizes = [store.dimensions[name].size for name in ("supersample", "pair")]
            return (
                json.loads(store.settings) == json.loads(about.settings)
                and store.code_fingerprint == about.code
                and checksum in (None, store.data_checksum)
                and sizes == [point.supersamples, point.n]
            )
    except (OSError, AttributeError, KeyError, ValueError):
        return False
