"""The memory of one command, for the results that the cache does not keep."""

from __future__ import annotations

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from typing import Any

MOST_BYTES = 2**29
Arrays = dict[str, Any]


class Memory:
    def __init__(self) -> None:
        self.name = uuid.uuid4().hex
        self._entries: dict[str, Arrays] = {}
        self._named: dict[int, Any] = {}

    def name_of(self, value: Any) -> str:
        # Held, since Python gives the ID of a dead object to another.
        self._named[id(value)] = value
        return f"{self.name}-{id(value)}"

    def recall(self, key: str) -> Arrays | None:
        if key not in self._entries:
            return None
        self._entries[key] = self._entries.pop(key)
        return {name: array.copy() for name, array in self._entries[key].items()}

    def keep(self, key: str, arrays: Arrays) -> None:
        """Forgets the entries that were used longest ago, if there are too many."""
        self._entries[key] = arrays
        size = sum(map(_bytes, self._entries.values()))
        while size > MOST_BYTES:
            size -= _bytes(self._entries.pop(next(iter(self._entries))))


def _bytes(arrays: Arrays) -> int:
    return sum(array.nbytes for array in arrays.values())


_current: ContextVar[Memory | None] = ContextVar("memory", default=None)


def current_memory() -> Memory | None:
    return _current.get()


@lru_cache(maxsize=1)
def _memory_of(command: str) -> Memory:
    return Memory()


@contextmanager
def reusing(command: str | None = None) -> Iterator[None]:
    """Within the block, the user's objects and the files that they read are taken to stay as they are.

    A worker names the `command` whose job it runs, to keep one memory from job to job.
    """
    token = _current.set(_current.get() or (_memory_of(command) if command else Memory()))
    try:
        yield
    finally:
        _current.reset(token)
