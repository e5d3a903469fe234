"""Fingerprints of fcmi's own code, for the stages that are cheap to redo."""

import hashlib
from functools import cache
from pathlib import Path

from fcmi.errors import PACKAGE
from fcmi.files import digest
from fcmi.runs.fingerprint import sources_of

SCRIPTS = PACKAGE.parent
PLUMBING = {
    PACKAGE / name for name in ("__init__.py", "errors.py", "files.py", "workflow/jobs/entry.py")
}
"""Used by every stage, and deciding no result."""


def code_fingerprint(file: Path) -> str:
    """Changes when `file`, or what it imports from the package, does something else."""
    sources = sources_of([file], [SCRIPTS], skip=PLUMBING)
    return digest(sorted(source.syntax for source in sources.values()))


@cache
def code_checksum() -> str:
    """Changes with any byte of the package or the scripts. It is far quicker than a fingerprint."""
    files = sorted([*PACKAGE.rglob("*.py"), *SCRIPTS.glob("*.py")])
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()
