"""The hashes of files. A sweep asks for those of its data and its earlier results many times."""

import hashlib
import time
from functools import lru_cache
from pathlib import Path

# File systems round their times, so a file this fresh could change again without its times showing it.
FRESH_SECONDS = 3


def digest(path: Path) -> str:
    stat = path.stat()
    if time.time() - max(stat.st_mtime, stat.st_ctime) < FRESH_SECONDS:
        return _read(path)
    return _remembered(path.absolute(), (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=2**16)
def _remembered(path: Path, version: tuple[int, ...]) -> str:
    return _read(path)


def _read(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
