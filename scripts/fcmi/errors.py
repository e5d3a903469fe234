"""The one error that users are meant to read, and how programs end on it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class FcmiError(ValueError):
    """A fault in a user's data, settings or learner. The message names it and its cause."""


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with one line, not a traceback, on bad input or a failing disk."""
    try:
        yield
    except (FcmiError, OSError) as error:
        sys.exit(f"error: {error}")
