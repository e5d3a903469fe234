"""Files that lie under a key. The name says what each holds, so only damage can outdate one."""

from pathlib import Path
from zipfile import is_zipfile

from fcmi.base.errors import FcmiError
from fcmi.pretrained.models import COMMIT_FILE
from fcmi.pretrained.weights import fetched_commit
from fcmi.runs.earlier_releases import is_outdated
from fcmi.workflow import paths


def files_under(key: str) -> list[Path]:
    """The pool, weights, model, features or draws that exist under a key."""
    single = (paths.POOL, paths.WEIGHTS, paths.MODEL, paths.FEATURES)
    files = [Path(pattern.format(key=key)) for pattern in single]
    for draws in ("supersamples", "masks"):
        files += Path("results", draws, key).glob("n*/[!.]*.npz")
    return [*filter(Path.exists, files)]


def is_usable(file: Path) -> bool:
    """Whether a file exists, is whole, and can be trusted."""
    if file.suffix == ".safetensors" and file.exists():
        try:
            fetched_commit(file)
        except FcmiError:
            return False
        return True
    is_whole = is_zipfile(file) or (file / COMMIT_FILE).is_file()
    return is_whole and not (file.parent.name in ("features", "models") and is_outdated(file))
