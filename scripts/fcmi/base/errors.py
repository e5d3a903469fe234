"""The one error that users are meant to read, and how programs end on it."""

import sys
import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import TracebackType

PACKAGE = Path(__file__).resolve().parents[1]
STANDARD_LIBRARY = sysconfig.get_path("stdlib")
"""Looked up now: the first look-up imports a module, which within an import hook would recurse."""
LONGEST_QUOTE = 400

INSTALLED_BY = {
    **dict.fromkeys(("torch", "torchvision", "safetensors", "huggingface_hub"), ""),
    **dict.fromkeys(("snakemake", "humanfriendly", "psutil", "ruamel"), ""),
    **dict.fromkeys(("pyarrow", "pooch", "mlxtend"), ""),
    **dict.fromkeys(("transformers", "sentence_transformers"), "[embed]"),
    "openpyxl": "[xlsx]",
}
"""For each module that an install may lack, the extra of fcmi that brings it."""


class FcmiError(ValueError):
    """A fault in a user's data, settings or learner. The message names it and its cause.

    Example:
        >>> fcmi.draw(y, n=100)
        Traceback (most recent call last):
        fcmi.base.errors.FcmiError: n = 100 needs 200 examples, but the pool has 178
    """

    def __init__(self, message: str = "") -> None:
        super().__init__(" ".join(line.strip() for line in str(message).splitlines()))


class FailedRun(FcmiError):
    """A learner failed in one run. `what` is the `described` failure, without place or hints."""

    def __init__(self, message: str = "", what: str = "") -> None:
        super().__init__(message)
        self.what = what


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Begin the message of any FcmiError or OSError with the file or key that it is about."""
    try:
        yield
    except FcmiError as error:
        raise FcmiError(f"{subject}: {error}") from error.__cause__
    except OSError as error:
        raise FcmiError(f"{subject}: {error}") from None


@contextmanager
def naming_missing_packages() -> Iterator[None]:
    """Turn the failed import of an optional package into one line that says how to get it."""
    try:
        yield
    except ModuleNotFoundError as error:
        if remedy := _remedy(error):
            raise FcmiError(f"this {remedy}") from None
        raise


def _remedy(error: BaseException) -> str | None:
    module = (error.name or "").split(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if module not in INSTALLED_BY:
        return None
    package = {"ruamel": "ruamel.yaml"}.get(module, module.replace("_", "-"))
    whole = f"pip install '.{INSTALLED_BY[module]}'" if INSTALLED_BY[module] else "pip install ."
    only = "" if module == "snakemake" else f"`pip install {package}`, or "
    return f"needs {package}, which is not installed. Run {only}`{whole}` in fcmi's checkout"


@contextmanager
def named_failures(who: str = "the learner") -> Iterator[None]:
    """Around a call of the user's code."""
    try:
        yield
    except Exception as error:
        raise FcmiError(f"{who} {described(error)}") from with_users_frames(error)


@contextmanager
def exit_on_error() -> Iterator[None]:
    """End the program with one line on bad input or a failing disk.

    If the user's own code raised the error, its part of the traceback comes first.
    """
    try:
        with naming_missing_packages():
            yield
    except (FcmiError, OSError, MemoryError) as error:
        cause = error.__cause__
        if (
            cause
            and cause.__traceback__
            and is_users(cause.__traceback__.tb_frame.f_code.co_filename)
        ):
            traceback.print_exception(cause, chain=False)
        sys.exit(f"error: {str(error) or 'out of memory'}")


def described(error: BaseException) -> str:
    """What some code did, to follow the words "the learner" or "the loss"."""
    if isinstance(error, FcmiError):
        return str(error)
    if remedy := _remedy(error):
        return remedy
    text = " ".join(str(error).split())
    text = text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."
    return f"raised {type(error).__name__}: {text}"


def is_users(file: str) -> bool:
    """Whether a file is neither fcmi's, nor Python's, nor part of an installed package.

    An editable install counts as the user's. One by `pip install --target` does not.
    """
    path = Path(file)
    if not {"site-packages", "dist-packages"}.isdisjoint(path.parts):
        return False
    is_ours = path.is_relative_to(PACKAGE) or path.parent == PACKAGE.parent
    is_pythons = path.is_relative_to(STANDARD_LIBRARY) or file.startswith("<frozen")
    if is_ours or is_pythons or file.endswith((".pyx", ".pxi")):
        return False
    return not any(
        path.relative_to(folder).parts[0] in _installed_in(folder)
        for folder in path.parents
        if str(folder) in sys.path
    )


@cache
def _installed_in(folder: Path) -> set[str]:
    """The top-level names that pip put in a folder."""
    from importlib.metadata import PathDistribution  # It is slow to import.

    records = (PathDistribution(info).files or () for info in folder.glob("*.dist-info"))
    return {file.parts[0] for files in records for file in files}


def with_users_frames(error: BaseException) -> BaseException | None:
    """The error, its traceback cut to the user's own code; None if it passed through none."""
    if isinstance(error, FcmiError):
        return error.__cause__ and with_users_frames(error.__cause__)
    kept = None
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users(frame.f_code.co_filename):
            kept = TracebackType(kept, frame, -1, line)
    return error.with_traceback(kept) if kept else None
