"""Poisoning attacks and defenses for graph neural networks. Names load on first use, so importing this is instant."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphsiege.api import Fitted, Trained, apply_flips, as_dataset, attack, audit, fit, load

__all__ = ["Fitted", "Trained", "apply_flips", "as_dataset", "attack", "audit", "fit", "load"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'graphsiege' has no attribute '{name}'")
    return getattr(importlib.import_module("graphsiege.api"), name)
