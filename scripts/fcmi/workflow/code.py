"""Fingerprints of the library's code, for the stages that are cheap to redo."""

from functools import cache
from pathlib import Path

from fcmi.errors import PACKAGE
from fcmi.files import digest
from fcmi.runs.fingerprint import sources_of

PLUMBING = {
    PACKAGE / name for name in ("__init__.py", "errors.py", "files.py", "workflow/jobs/entry.py")
}
"""Used by every stage, and deciding no result."""


@cache
def code_fingerprint(file: Path) -> str:
    """Changes when `file`, or what it imports from the package, does something else."""
    sources = sources_of([file], [PACKAGE.parent], skip=PLUMBING)
    return digest(sorted(source.syntax for source in sources.values()))
