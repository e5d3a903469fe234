"""Small JSON files that fcmi writes for itself. One that is damaged counts as absent."""

import json
from pathlib import Path
from typing import Any

from fcmi.files import digest, write_text


def write_note(path: Path, content: Any) -> None:
    write_text(path, json.dumps({"content": content, "digest": digest(content)}))


def read_note(path: Path) -> Any:
    try:
        note = json.loads(path.read_bytes())
        return note["content"] if note["digest"] == digest(note["content"]) else None
    except (OSError, ValueError, KeyError, TypeError):
        return None
