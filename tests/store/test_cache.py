import importlib
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
import torch
from torch_geometric.nn import GraphSAGE

from graphsiege.attacks.peega import Peega
from graphsiege.store import cache, reuse
from graphsiege.store.cache import content_key, is_lasting, locked_entry
from graphsiege.store.reuse import reusing


@pytest.fixture
def imported(tmp_path, monkeypatch):
    """Imports `mine` from the given files as a new process would."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in [name for name in sys.modules if name.partition(".")[0] in ("mine", "my_helper")]:
            del sys.modules[name]

    def load(**files):
        forget()
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(text)
        importlib.invalidate_caches()
        return importlib.import_module("mine")

    yield load
    forget()


def computed(folder, key):
    with locked_entry(folder, "kind", key) as entry:
        if entry.load():
            return False
        entry.save({"value": np.arange(100_000)})
        return True


def test_keys_follow_settings_and_file_content(tmp_path):
    (path := tmp_path / "data").write_text("one")
    first = content_key(Peega(), path)
    assert first == content_key(Peega(lam=0.02), path) != content_key(Peega(lam=0.03), path)
    of_folder = content_key(tmp_path)
    path.write_text("other")
    assert first != content_key(Peega(), path) and of_folder != content_key(tmp_path)


@pytest.mark.parametrize("code", ["from my_helper import X\ndef net(): ...", "def net():\n    import my_helper"])
def test_keys_follow_the_users_code_and_what_it_imports(imported, code):
    keys = [content_key(imported(mine=code, my_helper=f"import torch\nX = {value}\n").net) for value in (1, 1, 22)]
    assert keys[0] == keys[1] != keys[2] and is_lasting(keys[0])


def test_a_key_is_of_the_code_that_is_running(imported, tmp_path):
    module = imported(mine="def net(): return 1")
    first = content_key(module.net)
    (tmp_path / "mine.py").write_text("def net(): return 22")
    assert content_key(module.net) == first != content_key(importlib.reload(module).net)


def test_keys_follow_the_versions_of_libraries(monkeypatch):
    first, versions = content_key(Peega()), cache.libraries()
    assert is_lasting(content_key(partial(GraphSAGE, hidden_channels=8)))
    for name in ("torch", "torch-geometric", "pytorch-lightning", "numpy", "scipy", "scikit-learn"):
        monkeypatch.setattr(cache, "libraries", lambda name=name: versions | {name: versions[name] + "1"})
        assert content_key(Peega()) != first


@pytest.mark.parametrize(
    "line",
    [
        "open('width.txt').read()",
        "import torch; torch.load('embedding.pt')",
        "import numpy as np; np.genfromtxt('prior.txt')",
        "from numpy import loadtxt as table",
        "import os; os.getenv('WIDTH')",
        "from pathlib import Path",
        "import pyarrow.parquet",
        "import my_helper",
    ],
)
def test_code_that_may_read_something_has_no_lasting_key(imported, line):
    module = imported(mine=f"def net():\n    {line}", my_helper="X = open('width.txt').read()")
    assert not is_lasting(content_key(module.net))


def test_lambdas_closures_and_instances_are_reused_within_a_command_only(imported, tmp_path):
    module = imported(mine="wide, narrow = lambda: 64, lambda: 4\ndef maker(n):\n    return lambda: n")
    layers = torch.nn.Linear(1, 1), torch.nn.Linear(1, 1)
    values = [module.wide, module.narrow, module.maker(1), module.maker(2), *layers, *(each.forward for each in layers)]
    for _ in range(2):
        with reusing():
            assert all(computed(tmp_path / "cache", content_key(value)) for value in values)
            assert not any(computed(tmp_path / "cache", content_key(value)) for value in values)
    assert all(computed(tmp_path / "cache", content_key(module.wide)) for _ in range(2))
    assert not (tmp_path / "cache").exists()


def test_an_entry_is_computed_once_however_many_want_it(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(partial(computed, tmp_path), ["key"] * 8)) == 1


def test_a_cache_that_cannot_be_written_is_read_and_costs_only_time(tmp_path, monkeypatch):
    assert computed(tmp_path, "warm")

    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr(cache, "FileLock", refuse)
    monkeypatch.setattr(cache, "atomic", refuse)
    assert [computed(tmp_path, key) for key in ("warm", "cold", "cold")] == [False, True, True]


def test_memory_forgets_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setattr(reuse, "MOST_BYTES", 2 * np.arange(100_000).nbytes)
    with reusing():
        assert [computed(None, key) for key in "abacab"] == [True, True, False, True, False, True]
