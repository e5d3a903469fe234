"""Files of a Hugging Face repository, named `hf:OWNER/NAME` or `hf:OWNER/NAME@REVISION`."""

from pathlib import Path

from fcmi.errors import FcmiError

HUB_PREFIX = "hf:"


def fetch_from_hub(source: str, file: str) -> tuple[Path, str]:
    """The file in Hugging Face's cache, and the commit that it belongs to."""
    from huggingface_hub import hf_hub_download

    repository, _, revision = source.removeprefix(HUB_PREFIX).partition("@")
    try:
        path = Path(hf_hub_download(repository, file, revision=revision or None))
    except Exception as error:
        raise FcmiError(
            f"cannot get {file} of {source}: {' '.join(str(error).split())} "
            "Get it some other way and give its path."
        ) from error
    return path, path.parent.name  # The cache keeps it as snapshots/COMMIT/FILE.
