"""A hash of the code behind a class or function, so that editing it outdates what it computed.

Other people's code has one only if nothing but its text and its arguments can decide what it does. So it may import
only libraries that compute, and may not use a name that reads from elsewhere.
"""

import ast
import hashlib
import importlib
import importlib.util
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

# These count by their version.
_LIBRARIES = {"numpy", "scipy", "sklearn", "networkx", "pydantic", "pytorch_lightning", "torchmetrics"}
_LIBRARIES |= {"torch", "torch_geometric", "torch_scatter", "torch_sparse"}
_STANDARD = {"__future__", "abc", "collections", "contextlib", "copy", "dataclasses", "enum", "functools", "heapq"}
_STANDARD |= {"itertools", "logging", "math", "numbers", "operator", "random", "statistics", "typing", "warnings"}
_READS = re.compile(
    r"open|load|file|(^|_|mm)read(?!out)|memmap|from(txt|regex)|fetch|pretrained|checkpoint|datasets|datasource|disk|database"
    r"|^(hub|io|os|sys|environ|__import__)$",
    re.IGNORECASE,
)
_RUNS_TEXT = {"eval", "exec", "input"}
_OWN_IMPORT = re.compile(r"^\s*(?:from|import) (graphsiege[\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)

# By module: what was imported under that name, and its text then. A file that is edited later is not what is running.
_first_seen: dict[str, tuple[Any, bytes]] = {}


def code_fingerprint(module: str) -> str | None:
    """Of a module and all that it imports. None if that cannot be known, or does not say all that it does."""
    found: dict[str, Any] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        home, parent = name.partition(".")[0], name.rpartition(".")[0]
        if name in found or home in _STANDARD:
            continue
        if home == "graphsiege":
            found[name] = _own_fingerprint(name)
        elif home in _LIBRARIES:
            found[name] = _version(home)
        elif home in sys.stdlib_module_names:
            return None
        elif path := _file(name):
            found[name] = text = _running_text(name, path)
            imported = _imports(text, name if path.stem == "__init__" else parent)
            if imported is None:
                return None
            waiting += [*imported, parent] if parent else imported
        elif name == module or not _is_without_code(name):
            # Compiled code, or what was typed into a notebook.
            return None
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()


def _version(library: str) -> str:
    try:
        return str(importlib.import_module(library).__version__)
    except ImportError:
        return "absent"


def _spec(name: str) -> Any:
    """Found without running the module, which a function may import only later."""
    parent = name.rpartition(".")[0]
    if name in sys.modules:
        return getattr(sys.modules[name], "__spec__", None)
    if not parent:
        return importlib.util.find_spec(name)
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(name.rpartition(".")[2], list(folders)) if folders else None


def _file(name: str) -> Path | None:
    path = Path(getattr(sys.modules.get(name), "__file__", None) or getattr(_spec(name), "origin", None) or "")
    return path if path.suffix == ".py" and path.is_file() else None


def _is_without_code(name: str) -> bool:
    """A folder with no `__init__.py`, or the `b` of `from a import b` where that is no module."""
    spec = _spec(name)
    return "." in name if spec is None else spec.origin is None


def _running_text(name: str, path: Path) -> bytes:
    # A reload gives the module a new spec. A script has none.
    imported = getattr(sys.modules.get(name), "__spec__", None) or sys.modules.get(name)
    if imported is None or _first_seen.get(name, [None])[0] is not imported:
        _first_seen[name] = imported, path.read_bytes()
    return _first_seen[name][1]


@cache
def _imports(text: bytes, package: str) -> list[str] | None:
    """The modules that the code may import. None if it may read something."""
    modules: list[str] = []
    try:
        for node in ast.walk(ast.parse(text)):
            if any(_READS.search(word) for word in _names_used(node)) or getattr(node, "id", "") in _RUNS_TEXT:
                return None
            if isinstance(node, ast.Import):
                modules += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                modules += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    except (SyntaxError, ImportError):
        return None
    return modules


def _names_used(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name):
        yield node.id
    elif isinstance(node, ast.Attribute):
        yield node.attr
    elif isinstance(node, ast.alias):
        yield from node.name.split(".")
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module or "").split(".")


@cache
def _own_module(name: str) -> tuple[bytes, list[str]] | None:
    """Its text and its imports from graphsiege. A pattern finds these, since parsing all our files is slow."""
    stem = Path(__file__).parents[2].joinpath(*name.split("."))
    path = next((path for path in (Path(f"{stem}.py"), stem / "__init__.py") if path.is_file()), None)
    if path is None:
        return None
    text, imported = path.read_bytes(), []
    for module, names in _OWN_IMPORT.findall(text.decode()):
        imported += [module, *(f"{module}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    return text, imported


@cache
def _own_fingerprint(module: str) -> str:
    texts: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name not in texts and (found := _own_module(name)):
            texts[name], imported = found
            # The package's own `__init__` names the whole API, which none of our methods depends on.
            waiting += imported if name != "graphsiege" or name == module else []
    return hashlib.sha256(b"\0".join(texts[name] for name in sorted(texts))).hexdigest()
