"""What an experiment's data is, known before any job starts: identity, size and shape."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fcmi.data.images import image_files
from fcmi.data.sources import BUILT_IN, load_pool, named
from fcmi.data.supersamples import GAUSSIAN_FEATURES
from fcmi.errors import FcmiError
from fcmi.files import write_text
from fcmi.planning.fingerprint import digest, library_fingerprint

SUMMARIES = Path("results/pools/summaries")


@dataclass(frozen=True)
class PoolSummary:
    key: str
    size: int | None
    """None for generated data, which has no end."""
    shape: list[int]
    classes: int
    checksum: str | None = None
    """Of a user's pool. Built-in data is verified against official checksums instead."""


def summarise(data: dict[str, Any], real: bool, seed: int) -> PoolSummary:
    if "gaussian" in data:
        return PoolSummary(digest(data), None, [GAUSSIAN_FEATURES], data["gaussian"]["classes"])
    noise_seed = seed if data["label_noise"] else None
    return _built_in(data, noise_seed) if "name" in data else _own(data, real, noise_seed)


def _built_in(data: dict[str, Any], noise_seed: int | None) -> PoolSummary:
    source = BUILT_IN[data["name"]]
    classes = [named(choice, source.names) for choice in data.get("classes", [])]
    if source.names and (unknown := set(classes) - set(source.names)):
        raise FcmiError(f"classes: {data['name']} has no class {min(unknown)!r}: {source.names}")
    # Where the names are known only from the files, the classes are all of one size.
    counts = [source.counts[source.names.index(name) if source.names else 0] for name in classes]
    counts = counts or list(source.counts)
    code = library_fingerprint("fcmi.data.selection")
    key = digest([data["name"], classes, data["label_noise"], noise_seed, code])
    return PoolSummary(key, sum(counts), list(source.shape), len(counts))


def _own(data: dict[str, Any], real: bool, noise_seed: int | None) -> PoolSummary:
    """Keyed by what was read, not by how it was saved. Read again only when a file is touched."""
    code = library_fingerprint("fcmi.data.sources")
    stamp = digest([data, real, noise_seed, code, file_stamps(Path(data["path"]).expanduser())])
    cached = SUMMARIES / f"{stamp}.json"
    if cached.is_file():
        return PoolSummary(**json.loads(cached.read_text()))
    pool = load_pool(data, real, noise_seed or 0)
    checksum = pool.checksum()
    summary = PoolSummary(
        checksum[:16], len(pool.y), list(pool.x.shape[1:]), pool.classes, checksum
    )
    write_text(cached, json.dumps(asdict(summary)))
    return summary


def file_stamps(path: Path) -> list[tuple[str, int, int, int]]:
    files = image_files(path) if path.is_dir() else [path] if path.exists() else []
    stats = {str(file): file.stat() for file in files}
    return [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in stats.items()]
