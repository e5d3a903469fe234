"""The quick hash of fcmi's own files ignores comments and docstrings, and nothing that runs."""

from pathlib import Path

import pytest

from fcmi.runs.sources import parsed

CODE = '''"""A module."""
def f(x):  # A comment, with a " in it.
    """What
    it does."""
    try:
        import os
    except OSError:
        from . import other
    return g("#", \'\\\'#\', """a # b""",
        """alone""",
    )
'''


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("A module.", "Two\nlines.", False),
        ("A comment", "Another", False),
        ("it does", "is done", False),
        ("    try:", "\n    # More.\n    try:", False),
        ('"#"', '"#1"', True),
        ("'#'", "'#1'", True),
        ("# b", "# c", True),
        ("alone", "other", True),
        ("    return", "        return", True),
    ],
)
def test_an_edit_changes_both_hashes_or_neither(old, new, matters):
    before, after = (parsed(Path("a.py"), text.encode()) for text in (CODE, CODE.replace(old, new)))
    assert (before.wording != after.wording) == (before.syntax != after.syntax) == matters
    assert set(after.imports) == {(0, "os"), (1, ""), (1, ".other")}
