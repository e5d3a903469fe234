"""Files of a Hugging Face repository, named `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fcmi.errors import FcmiError

HUB_PREFIX = "hf:"
COMMIT_FILE = "commit.txt"
MODEL_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors"]
"""Settings, vocabularies and tensors: no code and no pickles."""


def fetch_from_hub(source: str, file: str) -> tuple[Path, str]:
    """The file in Hugging Face's cache, and the commit that it belongs to."""
    from huggingface_hub import hf_hub_download

    with _fetching(source, f"{file} of {source}") as (repository, revision):
        path = Path(hf_hub_download(repository, file, revision=revision))
    return path, path.parent.name  # The cache keeps it as snapshots/COMMIT/FILE.


def fetch_model(source: str) -> Path:
    """Its folder in Hugging Face's cache, whose name is the commit."""
    from huggingface_hub import snapshot_download

    with _fetching(source, source) as (repository, revision):
        return Path(snapshot_download(repository, revision=revision, allow_patterns=MODEL_FILES))


@contextmanager
def _fetching(source: str, what: str) -> Iterator[tuple[str, str | None]]:
    repository, _, revision = source.removeprefix(HUB_PREFIX).partition("@")
    try:
        yield repository, revision or None
    except Exception as error:
        raise FcmiError(f"cannot get {what}: {' '.join(str(error).split())}") from None
