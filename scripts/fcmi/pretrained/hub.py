"""Files of a Hugging Face repository, named `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

from fcmi.errors import FcmiError, naming_missing_packages

HUB_PREFIX = "hf:"
CONFIG, WEIGHTS, INDEX = "config.json", "model.safetensors", "model.safetensors.index.json"
MODULES, PROMPTS = "modules.json", "config_sentence_transformers.json"
ROUTES, POOLING = "router_config.json", "1_Pooling/config.json"
OF_A_TRANSFORMER = (
    *("preprocessor_config.json", "processor_config.json", "chat_template.jinja"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "spiece.model", "spm.model", "tokenizer.model"),
    *("sentencepiece.bpe.model", "sentence_bert_config.json", ROUTES),
)
"""Settings and vocabularies. No code and no pickle is ever fetched."""
SIMPLE_MODULES = ("Pooling", "Normalize", "Dense", "LayerNorm", "Dropout")
"""Those of sentence-transformers that have at most a config and weights."""


def fetch_from_hub(source: str, file: str) -> tuple[Path, str]:
    """The file in Hugging Face's cache, and the commit that it belongs to."""
    with _fetching(source, f"{file} of {source}") as (repository, revision):
        from huggingface_hub import hf_hub_download

        path = Path(hf_hub_download(repository, file, revision=revision))
    return path, path.parent.name  # The cache keeps it as snapshots/COMMIT/FILE.


def fetch_repository(source: str) -> Path:
    """A model's folder in Hugging Face's cache, whose name is the commit.

    It is fetched file by file, as transformers does: mirrors often cannot list a repository.
    """
    try:
        folder = fetch_from_hub(source, CONFIG)[0].parent
    except FcmiError as error:
        try:  # sentence-transformers may keep its transformer in a subfolder.
            folder = fetch_from_hub(source, MODULES)[0].parent
        except FcmiError:
            raise error from None
    commit = Commit(source, folder.name)
    with _fetching(source, source):
        is_plain = commit.has(MODULES) is not True
        decisive = [MODULES, POOLING] if is_plain else [PROMPTS]
        if unknown := [file for file in decisive if commit.has(file) is None]:
            warnings.warn(
                f"{source} is used as it lies in the cache, which cannot say offline whether the "
                f"model has {unknown[0]}. If it is for sentence-transformers, embed once online",
                stacklevel=5,
            )
        _fetch_module(commit, "", is_simple=False)
        for module in commit.json(MODULES):
            if module["path"]:
                _fetch_module(commit, f"{module['path']}/", _is_simple(module["type"]))
    return folder


def _is_simple(kind: str) -> bool:
    return kind.rpartition(".")[2] in SIMPLE_MODULES


def _fetch_module(commit: "Commit", within: str, is_simple: bool) -> None:
    for file in (CONFIG, *(() if is_simple else OF_A_TRANSFORMER)):
        commit.has(within + file)
    if not commit.has(within + WEIGHTS) and "model_type" in commit.json(within + CONFIG):
        shards = set(commit.json(within + INDEX).get("weight_map", {}).values())
        if not (shards and all(commit.has(within + shard) for shard in shards)):
            raise FcmiError("it has no weights as safetensors")
    for name, kind in ({} if is_simple else commit.json(within + ROUTES).get("types", {})).items():
        _fetch_module(commit, f"{within}{name}/", _is_simple(kind))


class Commit:
    """The files of a repository at one commit. The hub is asked about each only once."""

    def __init__(self, source: str, commit: str) -> None:
        self.repository, self.commit = _parts(source)[0], commit

    def has(self, file: str) -> bool | None:
        """Fetches it if so. None if only the hub could say, and HF_HUB_OFFLINE is set."""
        from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache
        from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

        if Path(file).is_absolute() or ".." in Path(file).parts:
            raise FcmiError(f"it names the file {file}, which is not within it")
        if (
            cached := try_to_load_from_cache(self.repository, file, revision=self.commit)
        ) is not None:
            return isinstance(cached, str)
        if constants.HF_HUB_OFFLINE:
            return None
        try:
            return bool(hf_hub_download(self.repository, file, revision=self.commit))
        except LocalEntryNotFoundError as error:
            answer = getattr(error.__cause__, "response", None)
            if getattr(answer, "status_code", None) != HTTPStatus.NOT_FOUND:
                raise  # The hub did not say, so it may well have the file.
        except EntryNotFoundError:
            pass
        # This is how the cache marks a file as absent. It does so itself only for some servers.
        name = "--".join(["models", *self.repository.split("/")])
        mark = Path(constants.HF_HUB_CACHE, name, ".no_exist", self.commit, file)
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
        return False

    def json(self, file: str) -> Any:
        """Empty if there is no such file."""
        from huggingface_hub import try_to_load_from_cache

        if not self.has(file):
            return {}
        return json_in(
            Path(str(try_to_load_from_cache(self.repository, file, revision=self.commit)))
        )


def json_in(file: Path) -> Any:
    """Empty if there is no such file."""
    return json.loads(file.read_bytes()) if file.is_file() else {}


def _parts(source: str) -> tuple[str, str | None]:
    repository, _, revision = source.removeprefix(HUB_PREFIX).partition("@")
    return repository, revision or None


@contextmanager
def _fetching(source: str, what: str) -> Iterator[tuple[str, str | None]]:
    try:
        with naming_missing_packages():
            yield _parts(source)
    except Exception as error:
        raise FcmiError(f"cannot get {what}: {' '.join(str(error).split())}") from None
