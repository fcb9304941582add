import csv
import importlib
import json
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphsiege.attacks.peega import Peega
from graphsiege.errors import InputError
from graphsiege.store import source_code
from graphsiege.store.atomic import atomic
from graphsiege.store.cache import content_key, locked_entry
from graphsiege.store.record import Record
from graphsiege.store.spreadsheet import write_csv


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "file") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_formulas_stay_text(tmp_path):
    write_csv(tmp_path / "t.csv", ["a"], [["=1+1", "@x", " +cmd", "-5", -2.5, "007"]])
    assert list(csv.reader((tmp_path / "t.csv").open()))[1] == ["'=1+1", "'@x", "' +cmd", "-5", "-2.5", "007"]


def test_keys_follow_settings_and_file_content(tmp_path):
    (path := tmp_path / "data").write_text("one")
    first = content_key(Peega(), path)
    assert first == content_key(Peega(lam=0.02), path) != content_key(Peega(lam=0.03), path)
    path.write_text("two")
    assert first != content_key(Peega(), path)


def test_keys_follow_the_users_code_and_what_it_imports(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "mine.py").write_text("from my_helper import X\nclass Net: ...\n")
    keys = []
    for value in (1, 1, 22):
        (tmp_path / "my_helper.py").write_text(f"X = {value}\n")
        # As in a new process.
        source_code._read.cache_clear()
        source_code._closure_fingerprint.cache_clear()
        keys.append(content_key(importlib.import_module("mine").Net))
    del sys.modules["mine"], sys.modules["my_helper"]
    assert keys[0] == keys[1] != keys[2]


def test_an_entry_is_computed_once_however_many_want_it(tmp_path):
    def want(_):
        with locked_entry(tmp_path, "kind", "key") as entry:
            if entry.load():
                return 0
            entry.save({"value": np.arange(100_000)})
            return 1

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(want, range(8))) == 1


def test_a_version_1_record_opens_whole(tmp_path):
    stored = {"format_version": 1, "status": "ok", "dataset": "d", "attacker": "a", "defender": "b", "rate": 0.1}
    stored |= {"mode": "poisoning", "budget": 5, "edge_flips": 4, "feature_flips": 1, "test_accuracy": [0.5]}
    stored |= {"val_accuracy": [0.6], "attack_seconds": 1.0, "attack_cached": False, "train_seconds": 2.0}
    stored |= {"statistics": {"homophily": 0.7}, "config": {"seed": 0}, "versions": {"torch": "2"}, "later_key": [1]}
    (tmp_path / "result.json").write_text(json.dumps(stored))
    assert Record.load(tmp_path).model_dump().items() >= stored.items()
    (tmp_path / "result.json").write_text(json.dumps(stored | {"format_version": 2}))
    with pytest.raises(InputError, match="format_version"):
        Record.load(tmp_path)
