"""Finding where a model keeps what it has derived from an earlier graph."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import scipy.sparse as sp
from torch import Tensor, nn

from graphsiege.defenses.modules.state import ABSENT, Namespace, Override, overridden


def without_pyg_caches(layers: list[nn.Module]) -> list[Override]:
    """PyG's layers with `cached=True` keep the first graph in attributes that are named alike."""
    from torch_geometric.nn import MessagePassing

    overrides = []
    for layer in layers:
        if isinstance(layer, MessagePassing) and (kept := [key for key in vars(layer) if key.startswith("_cached_")]):
            overrides += [Override(vars(layer), "cached", False), *(Override(vars(layer), key, None) for key in kept)]
    return overrides


def filled_since(before: list[Namespace], namespaces: list[Namespace]) -> list[Override]:
    """Overrides that take back what predicting has written, given copies of the namespaces from before."""
    return [
        Override(namespace, key, earlier.get(key, ABSENT))
        for earlier, namespace in zip(before, namespaces, strict=True)
        for key, value in namespace.items()
        if earlier.get(key, ABSENT) is not value
    ]


def filled_earlier(namespaces: list[Namespace], predict: Callable[[], Any]) -> list[Override]:
    """Overrides that empty the caches of a model that has run. A cache is what the model fills again if emptied."""
    found = []
    for namespace in namespaces:
        for key, value in list(namespace.items()):
            if key in ("_parameters", "_buffers", "training"):
                continue
            blanks = (Override(namespace, key, blank) for blank in _blanks(value))
            if working := next((blank for blank in blanks if _is_refilled(blank, predict)), None):
                found.append(working)
    return found


def _holds_arrays(value: Any) -> bool:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return any(map(_holds_arrays, value))
    return isinstance(value, Tensor | np.ndarray) or sp.issparse(value)


def _blanks(value: Any) -> Iterator[Any]:
    """The ways in which code says "not computed yet"."""
    if value is True:
        yield False
    elif _holds_arrays(value):
        if type(value) in (list, dict):
            yield type(value)()
        yield None
        yield ABSENT


def _is_refilled(blank: Override, predict: Callable[[], Any]) -> bool:
    with overridden([blank]):
        try:
            predict()
        except Exception:
            # The model cannot do without it, so it is no cache.
            return False
        value = blank.namespace.get(blank.key)
        return value is True or _holds_arrays(value)
