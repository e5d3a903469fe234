"""Obtain an official file: from where it already lies, or downloaded once and verified."""

from collections.abc import Callable, Sequence
from pathlib import Path

from fcmi.errors import FcmiError
from fcmi.files import atomic

TIMEOUT_SECONDS = 30


def obtain(places: Sequence[Path], url: str, is_good: Callable[[Path], bool]) -> Path:
    """The first good file among `places`. If none of them exists, download to the first."""
    present = [place for place in places if place.is_file()]
    if good := next(filter(is_good, present), None):
        return good
    if present:
        raise FcmiError(
            f"{present[0]} is damaged: its checksum is not the official one. "
            f"Put a good copy there, from {url}, or delete it to have it downloaded."
        )
    download(url, places[0], is_good)
    return places[0]


def download(url: str, target: Path, is_good: Callable[[Path], bool]) -> None:
    import pooch

    remedy = f"Get {target.name} some other way and put it at {target}, or set data_dir."
    print(f"Downloading {url}", flush=True)
    with atomic(target) as temporary:
        try:
            pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS, chunk_size=2**20)(url, temporary, None)
        except OSError as error:
            raise FcmiError(f"cannot download {url}: {error}. {remedy}") from error
        if not is_good(temporary):
            raise FcmiError(f"the download of {url} has the wrong checksum. {remedy}")
