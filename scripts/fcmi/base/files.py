"""Files that are either whole or absent, NumPy archives without pickles, and checksums."""

import encodings.cp437  # noqa: F401 - zipfile loads it late, when a process may have lost the right
import hashlib
import json
import os
import secrets
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

import numpy as np

from fcmi.base.errors import FcmiError

LARGEST_STORE_VALUES = 2 * 10**9
MARKED_BYTES = 2**16
MADE_BY = "Made by fcmi"
"""It stands in the metadata of each figure and report."""


def users_path(name: str | os.PathLike[str]) -> Path:
    """With a leading ~ expanded, if it names a home folder."""
    return Path(os.path.expanduser(name))  # noqa: PTH111 - Path's own raises if it does not


@contextmanager
def atomic(path: str | Path) -> Iterator[Path]:
    """Yield a temporary name to write to, and rename it to `path` once it is whole."""
    path = Path(path)
    if "\0" in str(path):
        raise FcmiError(f"cannot write {str(path)!r}: a path cannot hold a null character")
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise FcmiError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def refuse_to_replace(path: Path, *marks: bytes) -> None:
    """Refuse an output that exists, unless it has one of the `marks` of fcmi's own."""
    if not os.path.lexists(path):
        return
    with suppress(OSError), path.open("rb") as stream:
        start = stream.read(MARKED_BYTES)
        stream.seek(max(path.stat().st_size - MARKED_BYTES, 0))
        if any(mark in part for part in (start, stream.read()) for mark in marks):
            return
    raise FcmiError(f"{path} exists, and this command did not make it. Choose another name")


def write_text(path: str | Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_note(path: Path, content: Any) -> None:
    """Write JSON with a checksum."""
    write_text(path, json.dumps({"content": content, "digest": digest(content)}))


def read_note(path: Path) -> Any:
    """What `write_note` wrote, or None if the file is absent or damaged."""
    try:
        note = json.loads(path.read_bytes())
        return note["content"] if note["digest"] == digest(note["content"]) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def own_folder() -> Path:
    """Where fcmi keeps what belongs to this user, and to no project."""
    return Path(os.environ.get("XDG_DATA_HOME") or users_path("~/.local/share"), "fcmi")


def private_key() -> bytes:
    """This user's key for signing pickles. It is made on first use, and only they can read it."""
    file = own_folder() / "signing_key"
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=file.parent, buffering=0) as new, suppress(FileExistsError):
            new.write(secrets.token_bytes(32))
            os.link(new.name, file)  # Of two jobs that make a key at once, the first one's stands.
    status, key = file.stat(), file.read_bytes()
    if status.st_mode & 0o077 or status.st_uid != os.getuid() or len(key) < 32:
        raise FcmiError(f"needs a key that only you can read, and {file} is none. Delete that file")
    return key


def as_records(fields: dict[str, np.ndarray]) -> np.ndarray:
    """One structured array from several of equal length."""
    types = [(name, values.dtype, values.shape[1:]) for name, values in fields.items()]
    records = np.empty(len(next(iter(fields.values()))), types)
    for name, values in fields.items():
        records[name] = values
    return records


def write_arrays(path: str | Path, compress: bool = True, **arrays: Any) -> None:
    """Those that are None are left out."""
    arrays = {name: array for name, array in arrays.items() if array is not None}
    save = np.savez_compressed if compress else np.savez
    with atomic(path) as temporary, temporary.open("wb") as stream:
        save(stream, allow_pickle=False, **arrays)


def read_arrays(
    path: str | Path, *names: str, remedy: str = "", verify: bool = False
) -> dict[str, np.ndarray]:
    """Read an NPZ archive: those of `names` that it holds, or all of it.

    `verify` tests its checksums first. NumPy skips that if a damaged header asks for too few bytes.
    """
    try:
        with Path(path).open("rb") as stream, np.lib.npyio.NpzFile(stream) as archive:
            if verify and archive.zip and archive.zip.testzip():
                raise ValueError("it is damaged")
            return {name: archive[name] for name in archive if name in names or not names}
    except Exception as error:  # Damage to a zip file or to NumPy's header raises almost any type.
        remedy = remedy or "Delete it and run the same command again."
        raise FcmiError(f"cannot read {path}: {error}. {remedy}") from error


def read_cache(path: Path, *names: str) -> dict[str, np.ndarray]:
    """`read_arrays` for a file that a rule makes again. A damaged one is removed."""
    try:
        return read_arrays(path, *names, remedy="Run the same command to have it made again.")
    except FcmiError as error:
        if not isinstance(error.__cause__, OSError | MemoryError):
            path.unlink(missing_ok=True)
        raise


def file_stamp(path: Path) -> tuple[int, int, int]:
    """Changes whenever the file is written, even if its modification time is set back."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def digest(value: Any) -> str:
    """A short key for JSON-like settings."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_checksum(path: str | Path, algorithm: str = "sha256") -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, algorithm).hexdigest()
