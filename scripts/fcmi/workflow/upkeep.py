"""All that changes results/ outside a job. None of it happens in a dry run, or for `plan`."""

import re
import zipfile
from itertools import product
from pathlib import Path

from fcmi.errors import FcmiError
from fcmi.pretrained.weights import fetched_commit
from fcmi.runs.legacy.files import claim_folder, keep_blocks
from fcmi.workflow import paths
from fcmi.workflow.planning.points import Point, Variant


def protect_runs(points: list[Point]) -> None:
    """From Snakemake's deletions, as the blocks of fcmi 1.0 have no second name."""
    for folder in {point.run_folder for point in points}:
        keep_blocks(Path(folder))


def claim_runs(variants: list[Variant]) -> None:
    for variant in variants:
        if folder := variant.adoption.unclaimed:
            claim_folder(folder, variant.files.fingerprint)


def drop_damaged_files(variants: list[Variant]) -> None:
    """Of those that a rule makes again without training."""
    archives = {Path(file) for v in variants for file in (*v.pool_files(), *v.features_files())}
    for key in {variant.draw_key for variant in variants}:
        for pattern in (paths.SUPERSAMPLES, paths.MASKS):
            archives |= {*paths.existing(pattern, key=key, n="*", supersamples="*", runs="*")}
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
    found = {
        file
        for pattern, estimate in product(paths.OF_A_POINT, paths.ESTIMATES)
        for file in paths.existing(pattern, estimate=estimate, experiment=experiment, point="n*")
    }
    old = [
        f for f in sorted(found) if re.fullmatch(paths.POINT_NAME, f.stem) and f.stem not in names
    ]
    for file in old:
        place = paths.SUPERSEDED / file.relative_to(paths.RESULTS)
        place.parent.mkdir(parents=True, exist_ok=True)
        file.replace(place)
    return old
