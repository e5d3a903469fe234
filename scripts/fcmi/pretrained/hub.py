"""Files of a Hugging Face repository, named `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from pathlib import Path

from fcmi.errors import FcmiError

HUB_PREFIX = "hf:"
COMMIT_FILE = "commit.txt"
OPTIONAL_FILES = (
    *("preprocessor_config.json", "processor_config.json"),
    *("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"),
    *("vocab.txt", "vocab.json", "merges.txt", "spiece.model", "spm.model", "tokenizer.model"),
    *(
        "sentencepiece.bpe.model",
        "modules.json",
        "sentence_bert_config.json",
        "1_Pooling/config.json",
    ),
)
"""Settings and vocabularies. No code and no pickle is ever fetched."""
WEIGHTS, INDEX = "model.safetensors", "model.safetensors.index.json"


def fetch_from_hub(source: str, file: str) -> tuple[Path, str]:
    """The file in Hugging Face's cache, and the commit that it belongs to."""
    from huggingface_hub import hf_hub_download

    with _fetching(source, f"{file} of {source}") as (repository, revision):
        path = Path(hf_hub_download(repository, file, revision=revision))
    return path, path.parent.name  # The cache keeps it as snapshots/COMMIT/FILE.


def fetch_model(source: str) -> Path:
    """Its folder in Hugging Face's cache, whose name is the commit."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    # File by file, as transformers does: mirrors often cannot list a repository.
    folder = fetch_from_hub(source, "config.json")[0].parent
    with _fetching(source, source) as (repository, _):

        def has(file: str) -> bool:
            try:
                return bool(hf_hub_download(repository, file, revision=folder.name))
            except LocalEntryNotFoundError as error:
                answer = getattr(error.__cause__, "response", None)
                if getattr(answer, "status_code", None) != HTTPStatus.NOT_FOUND:
                    raise  # The hub did not say, so it may well have the file.
                return False
            except EntryNotFoundError:
                return False

        for file in OPTIONAL_FILES:
            has(file)
        if not has(WEIGHTS):
            shards = json.loads((folder / INDEX).read_text())["weight_map"] if has(INDEX) else {}
            if not (shards and all(map(has, set(shards.values())))):
                raise FcmiError("it has no weights as safetensors")
    return folder


@contextmanager
def _fetching(source: str, what: str) -> Iterator[tuple[str, str | None]]:
    repository, _, revision = source.removeprefix(HUB_PREFIX).partition("@")
    try:
        yield repository, revision or None
    except Exception as error:
        raise FcmiError(f"cannot get {what}: {' '.join(str(error).split())}") from None
