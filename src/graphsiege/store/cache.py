"""A cache of arrays, keyed by the content of all that went into them, and shared safely between processes."""

from __future__ import annotations

import functools
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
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
from graphsiege.store.source_code import code_fingerprint


def default_cache_dir() -> Path:
    folder = os.environ.get("GRAPHSIEGE_CACHE_DIR")
    return Path(folder) if folder else platformdirs.user_cache_path("graphsiege") / "cache"


def _content(value: Any) -> Any:
    """What stands for a value that JSON cannot hold."""
    if isinstance(value, Settings):
        return [type(value), dict(value)]
    if isinstance(value, torch.Tensor):
        return fingerprint(value)
    if isinstance(value, Path):
        if not value.expanduser().is_file():
            return str(value.resolve())
        with value.expanduser().open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if hasattr(value, "__qualname__") and not getattr(value, "__closure__", None):
        return [value.__module__, value.__qualname__, code_fingerprint(value.__module__)]
    # Its state is unknown, so it is never taken to be the same as before.
    return os.urandom(16).hex()


def content_key(*parts: Any) -> str:
    """Settings count with the code of their class, and files with their bytes."""
    text = json.dumps([torch.__version__, *parts], sort_keys=True, default=_content)
    return hashlib.sha256(text.encode()).hexdigest()[:40]


@dataclass(frozen=True)
class Entry:
    """One place in the cache. Without a path, it holds nothing and keeps nothing."""

    path: Path | None

    def load(self) -> dict[str, np.ndarray] | None:
        """None if the entry is absent or damaged."""
        if self.path is None:
            return None
        try:
            with open_npz(self.path) as arrays:
                return dict(arrays) if arrays["key"] == self.path.stem else None
        except InputError:
            return None

    def save(self, arrays: dict[str, Any]) -> None:
        if self.path is not None:
            with atomic(self.path) as file:
                np.savez_compressed(file, **arrays, key=self.path.stem)


@contextmanager
def locked_entry(cache_dir: Path | None, kind: str, key: str) -> Iterator[Entry]:
    """Others who want the same entry wait, so it is computed once. The lock dies with its process."""
    if cache_dir is None:
        yield Entry(None)
        return
    folder = cache_dir.expanduser() / kind
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / f"{key}.lock"):
        yield Entry(folder / f"{key}.npz")
