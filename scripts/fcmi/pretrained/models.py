"""The folder of a model that embeds: a repository's, or the user's own."""

import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

from fcmi import __version__
from fcmi.data.settings import Embedding
from fcmi.errors import FcmiError
from fcmi.files import digest, file_checksum, file_stamp, users_path
from fcmi.pretrained.hub import CONFIG, HUB_PREFIX, MODULES, ROUTES, fetch_repository, json_in

COMMIT_FILE, VERSION_FILE = "commit.txt", "fcmi_version.txt"
"""In a copy: its commit or checksum, and the fcmi that made it."""
SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".jinja", ".codes", ".spm")
"""Of settings, vocabularies and tensors. No code and no pickle has one."""


def fetch_model(source: str) -> Path:
    if source.startswith(HUB_PREFIX):
        return fetch_repository(source)
    folder = users_path(source)
    if not any((folder / name).is_file() for name in (CONFIG, MODULES)):
        raise FcmiError(f"{source} is neither the folder of a saved model nor `hf:OWNER/NAME`")
    return folder


def copy_model(source: str, target: Path) -> None:
    """For the workflow, whose compute nodes may see neither the cache nor the user's folder."""
    folder = fetch_model(source)
    for file in _files(folder):
        (target / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(folder / file, target / file)
    is_fetched = source.startswith(HUB_PREFIX)
    (target / COMMIT_FILE).write_text(folder.name if is_fetched else _checksum(folder))
    (target / VERSION_FILE).write_text(__version__)


def by_content(embedding: Embedding) -> Embedding:
    """For keys, which know a user's folder by what it holds, not by its path."""
    if embedding.model.startswith(HUB_PREFIX):
        return embedding
    return replace(embedding, model=_checksum(fetch_model(embedding.model)))


def _files(folder: Path) -> list[Path]:
    """Those of the model and its modules, but not the checkpoints of its training."""
    try:
        modules = {module["path"].split("/")[0] for module in json_in(folder / MODULES)}
        modules |= set(json_in(folder / ROUTES).get("types", ()))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise FcmiError(f"{folder} has a damaged list of modules: {error}") from None
    within = [entry for entry in folder.iterdir() if entry.name in {*modules, "1_Pooling"}]
    files = [*folder.iterdir(), *(file for entry in within for file in entry.rglob("*"))]
    return sorted(f.relative_to(folder) for f in files if f.suffix in SUFFIXES and f.is_file())


def _checksum(folder: Path) -> str:
    files = {file.as_posix(): folder / file for file in _files(folder)}
    return digest({name: _of_file(file, file_stamp(file)) for name, file in files.items()})


@cache
def _of_file(file: Path, stamp: tuple[int, ...]) -> str:
    """A sweep asks for each of its points. With `stamp`, a file that changed is read again."""
    return file_checksum(file)
