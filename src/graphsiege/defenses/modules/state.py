"""The state of a user's model: finding it, and changing it for the length of a call."""

import copy
import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from torch import nn
from torch.jit import ScriptModule

Namespace = dict[Any, Any]
ABSENT = object()
# A longer container is data, such as a table of IDs, and is not searched.
MOST_ITEMS = 256
_BOOKKEEPING = set(vars(nn.Module()))


@dataclass(frozen=True, eq=False)
class Override:
    """Another value for an attribute, a buffer or a dictionary's entry. `ABSENT` removes it."""

    namespace: Namespace
    key: Any
    value: Any

    def apply(self) -> None:
        if self.value is ABSENT:
            self.namespace.pop(self.key, None)
        else:
            # An empty container would not stay empty.
            self.namespace[self.key] = copy.copy(self.value) if type(self.value) in (list, dict) else self.value


@contextmanager
def overridden(overrides: list[Override]) -> Iterator[None]:
    before = [(each.namespace, each.key, each.namespace.get(each.key, ABSENT)) for each in overrides]
    for each in overrides:
        each.apply()
    try:
        yield
    finally:
        for namespace, key, value in before:
            namespace[key] = value
            if value is ABSENT:
                del namespace[key]


@contextmanager
def preserved(namespaces: list[Namespace]) -> Iterator[None]:
    """Whatever the block puts into them or takes out is undone."""
    before = [dict(namespace) for namespace in namespaces]
    try:
        yield
    finally:
        for namespace, contents in zip(namespaces, before, strict=True):
            namespace.clear()
            namespace.update(contents)


def is_library(module_name: str | None) -> bool:
    top = (module_name or "").partition(".")[0]
    path = getattr(sys.modules.get(top), "__file__", None) or ""
    return top in sys.stdlib_module_names or "site-packages" in path or "dist-packages" in path


def is_stock_layer(layer: nn.Module) -> bool:
    return type(layer).__module__.startswith(("torch.nn.", "torch_geometric.")) and type(layer) is not nn.Module


class State:
    """All that a model reaches through attributes, closures, default arguments and the global names in its code."""

    def __init__(self, model: Any) -> None:
        self.layers: list[nn.Module] = []
        self.namespaces: list[Namespace] = []
        """Where the user's own code may keep something: its objects' attributes, its buffers and dictionaries."""
        seen, waiting = {}, [model]
        while waiting:
            value = waiting.pop()
            if id(value) not in seen:
                seen[id(value)] = value
                waiting.extend(self._enter(value))

    def _enter(self, value: Any) -> Iterable[Any]:
        if isinstance(value, ScriptModule):
            # Its state is out of Python's reach.
            return []
        if isinstance(value, nn.Module):
            self.layers.append(value)
            if is_stock_layer(value):
                return value.children()
            self.namespaces += [vars(value), value._buffers]
            return [*value.children(), *(item for name, item in vars(value).items() if name not in _BOOKKEEPING)]
        if isinstance(value, partial):
            return [value.func, *value.args, *value.keywords.values()]
        if isinstance(value, MethodType):
            return [value.__self__, value.__func__]
        if isinstance(value, FunctionType):
            return _used_by(value)
        if isinstance(value, list | tuple) and len(value) <= MOST_ITEMS:
            return value
        if isinstance(value, dict) and len(value) <= MOST_ITEMS:
            self.namespaces.append(value)
            return value.values()
        is_own = not isinstance(value, type | ModuleType) and not is_library(type(value).__module__)
        if (is_own or isinstance(value, SimpleNamespace)) and hasattr(value, "__dict__"):
            return [vars(value), inspect.getattr_static(value, "__call__", None)]
        return []


def _names(code: CodeType) -> list[str]:
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for inner in nested for name in _names(inner))]


def _used_by(function: FunctionType) -> list[Any]:
    if is_library(function.__globals__.get("__name__")):
        # A decorator such as torch.no_grad() stands in front of the user's function.
        return [getattr(function, "__wrapped__", None)]
    names = _names(function.__code__)
    used = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    used += [function.__globals__.get(name) for name in names]
    for cell in function.__closure__ or ():
        try:
            used.append(cell.cell_contents)
        except ValueError:
            continue
    imported = [value for value in used if isinstance(value, ModuleType) and not is_library(value.__name__)]
    return used + [vars(module).get(name) for module in imported for name in names]
