"""A progress bar for calls that turn out to be long."""

from collections.abc import Iterable
from typing import TypeVar

from tqdm.auto import tqdm

QUIET_SECONDS = 2.0
Item = TypeVar("Item")


def with_progress(items: Iterable[Item], title: str, total: int | None = None) -> Iterable[Item]:
    """The items, with a bar on standard error once they have taken some seconds."""
    return tqdm(items, title, total, leave=False, delay=QUIET_SECONDS)
