"""A hash of the code behind a class or function, so that editing it outdates what it computed."""

import ast
import hashlib
import importlib.util
import sys
import sysconfig
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path


def _is_library(path: Path) -> bool:
    """Packages may be installed in several places at once, such as an environment and the user's own site."""
    return path.is_relative_to(sysconfig.get_path("stdlib")) or bool({"site-packages", "dist-packages"} & {*path.parts})


@cache
def _own_file(module: str) -> Path | None:
    """Found by its path, since some of our modules are imported only when needed."""
    stem = Path(__file__).parents[2].joinpath(*module.split("."))
    return next((path for path in (Path(f"{stem}.py"), stem / "__init__.py") if path.is_file()), None)


def _file(module: str) -> Path | None:
    if module.partition(".")[0] == "graphsiege":
        return _own_file(module)
    path = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    return path if path.suffix == ".py" and path.is_file() else None


@cache
def _read(path: Path, module: str) -> tuple[bytes, list[str]]:
    """A file's text as it was first seen, which is what is running, and the modules that it may import."""
    text = path.read_bytes()
    return text, list(_imports(ast.parse(text), module if path.stem == "__init__" else module.rpartition(".")[0]))


def _statements(node: ast.AST) -> Iterator[ast.AST]:
    """Nested ones included. Expressions, which are most of a tree, hold no imports and are not entered."""
    yield node
    for block in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(node, block, ()):
            yield from _statements(child)


def _imports(tree: ast.AST, package: str) -> Iterator[str]:
    for node in _statements(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            parent = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield parent
            yield from (f"{parent}.{alias.name}" for alias in node.names)


def code_fingerprint(module: str) -> str:
    """Of a module and of all that it imports from its own package, from graphsiege or from the user's files."""
    home = module.partition(".")[0]
    if home in ("torch", "torch_geometric"):
        return sys.modules[home].__version__
    # What was typed into a notebook or a prompt can change unseen, so nothing that it made is reused.
    return _closure_fingerprint(module, home) if _file(module) else uuid.uuid4().hex


@cache
def _closure_fingerprint(module: str, home: str) -> str:
    texts: dict[str, bytes] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        path = None if name in texts else _file(name)
        own = name.partition(".")[0] in (home, "graphsiege")
        if path and (own or not _is_library(path)):
            texts[name], imported = _read(path, name)
            # The package's own `__init__` names the whole API, which no method depends on.
            waiting += imported if name != "graphsiege" else []
    return hashlib.sha256(repr(sorted(texts.items())).encode()).hexdigest()
