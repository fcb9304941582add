"""`audit.npz`: what an audit's verdict needs beside its jobs' records."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from graphsiege.numerics.archive import open_npz
from graphsiege.store.atomic import atomic

AUDIT_FILE = "audit.npz"
_ARRAYS = ("edges", "labels", "train")


@dataclass(frozen=True)
class AuditFile:
    model: str
    """The name of the audited defender."""
    control: str
    """The name of the defender that ignores the edges."""
    points: float
    min_edits: int | None
    choices: list[str]
    node_ids: list[str]
    class_names: list[str]
    edges: np.ndarray
    labels: np.ndarray
    train: np.ndarray
    directed: bool = False
    threats: dict[str, list[str]] = field(default_factory=dict)
    """The attackers that were to test each threat. Empty: those of the records."""
    untested: dict[str, str] = field(default_factory=dict)
    """Why a threat was left out."""
    compared_at: int | None = None
    """The budget at which the defenses met the attackers. None: the largest that was run."""
    guessing: list[str] | None = None
    """The clean jobs whose model is no better than guessing. None: those that the majority class matches."""
    finished: bool = True

    def save(self, folder: Path) -> None:
        text = {name: value for name, value in vars(self).items() if name not in _ARRAYS}
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _ARRAYS}
        with atomic(folder / AUDIT_FILE) as file:
            np.savez_compressed(file, **arrays, text=np.bytes_(json.dumps(text)), format_version=1)

    @classmethod
    def load(cls, folder: Path) -> AuditFile:
        with open_npz(folder / AUDIT_FILE) as arrays:
            return cls(**json.loads(arrays["text"].item()) | {name: arrays[name] for name in _ARRAYS})
