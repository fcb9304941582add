"""A cache of arrays, keyed by the content of all that went into them, and shared safely between processes.

What has no such key, or cannot be written, is kept in memory instead, for as long as one command runs.
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import torch
from filelock import FileLock

from graphsiege.errors import InputError
from graphsiege.numerics.archive import open_npz
from graphsiege.numerics.fingerprint import fingerprint
from graphsiege.settings import Settings
from graphsiege.store.atomic import atomic
from graphsiege.store.digests import digest
from graphsiege.store.reuse import current_memory
from graphsiege.store.source_code import code_fingerprint
from graphsiege.store.versions import libraries

# Marks a key that means nothing to another command.
_PASSING = "passing-"


def default_cache_dir() -> Path:
    folder = os.environ.get("GRAPHSIEGE_CACHE_DIR")
    return Path(folder) if folder else platformdirs.user_cache_path("graphsiege") / "cache"


def _file_content(path: Path) -> Any:
    path = path.expanduser()
    if path.is_file():
        return digest(path)
    # A folder, such as the data folder, may be too large to read.
    files = [(file.name, file.stat()) for file in sorted(path.glob("*")) if file.is_file()]
    return [str(path.resolve()), [(name, stat.st_size, stat.st_mtime_ns) for name, stat in files]]


def _is_found_by_name(value: Any) -> bool:
    """True of a module's classes and functions, and not of a lambda, a closure, a bound method or an instance."""
    found = sys.modules.get(getattr(value, "__module__", None) or "")
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is value


def _content(value: Any) -> Any:
    """What stands for a value that JSON cannot hold. None if nothing can."""
    if isinstance(value, Settings):
        return [type(value), dict(value)]
    if isinstance(value, torch.Tensor):
        return fingerprint(value)
    if isinstance(value, Path):
        return _file_content(value)
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if _is_found_by_name(value) and (code := code_fingerprint(value.__module__)):
        return [value.__module__, value.__qualname__, code]
    return None


def content_key(*parts: Any) -> str:
    """Settings count with the code of their class, and files with their bytes.

    Anything else is the same only as itself, within one command, and keeps its entries off the disk.
    """
    memory, opaque = current_memory(), []

    def stand_in(value: Any) -> Any:
        if (content := _content(value)) is not None:
            return content
        opaque.append(value)
        return memory.name_of(value) if memory else uuid.uuid4().hex

    text = json.dumps([libraries(), *parts], sort_keys=True, default=stand_in)
    key = hashlib.sha256(text.encode()).hexdigest()[:40]
    return _PASSING + key if opaque else key


def is_lasting(key: str) -> bool:
    """Whether the key means the same to another command."""
    return not key.startswith(_PASSING)


@dataclass
class Entry:
    """One place in the cache."""

    key: str
    path: Path | None
    from_disk: bool = False
    """Whether `load` found it there, and not in the command's memory."""

    def load(self) -> dict[str, np.ndarray] | None:
        """None if the entry is absent or damaged."""
        memory = current_memory()
        if memory and (arrays := memory.recall(self.key)):
            return arrays
        if self.path is None:
            return None
        try:
            with open_npz(self.path) as stored:
                self.from_disk = str(stored["key"]) == self.key
                return dict(stored) if self.from_disk else None
        except (InputError, OSError):
            return None

    def save(self, arrays: dict[str, Any]) -> None:
        if self.path is not None:
            # Scores hardly compress, and trying takes far longer than writing them.
            with suppress(OSError):
                with atomic(self.path) as file:
                    np.savez(file, **arrays, key=self.key)
                return
        if memory := current_memory():
            memory.keep(self.key, {name: np.array(value) for name, value in arrays.items()})


@contextmanager
def locked_entry(cache_dir: Path | None, kind: str, key: str) -> Iterator[Entry]:
    """Others who want the same entry wait, so it is computed once. The lock dies with its process."""
    if cache_dir is None or not is_lasting(key):
        yield Entry(key, None)
        return
    folder = cache_dir.expanduser() / kind
    with ExitStack() as stack:
        # Entries are written atomically, so without a lock the worst is that one is computed twice.
        with suppress(OSError, NotImplementedError):
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(folder / f"{key}.lock"))
        yield Entry(key, folder / f"{key}.npz")
