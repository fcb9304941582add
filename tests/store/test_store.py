import csv
import hashlib
import json

import pytest

from graphsiege.errors import InputError
from graphsiege.store import digests
from graphsiege.store.atomic import atomic
from graphsiege.store.record import Record
from graphsiege.store.spreadsheet import write_csv


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "file").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "file") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("file", "old")]


def test_a_file_is_hashed_again_when_it_changes_or_is_fresh(tmp_path, monkeypatch):
    reads, read, path = [], digests._read, tmp_path / "file"
    monkeypatch.setattr(digests, "_read", lambda path: reads.append(path) or read(path))
    for text in (b"one", b"two"):
        path.write_bytes(text)
        assert digests.digest(path) == hashlib.sha256(text).hexdigest()
    monkeypatch.setattr(digests, "FRESH_SECONDS", -60)
    assert digests.digest(path) == digests.digest(path) and len(reads) == 3
    path.write_bytes(b"three")
    assert digests.digest(path) == hashlib.sha256(b"three").hexdigest()


def test_formulas_stay_text(tmp_path):
    write_csv(tmp_path / "t.csv", ["a"], [["=1+1", "@x", " +cmd", "-5", -2.5, "007"]])
    assert list(csv.reader((tmp_path / "t.csv").open()))[1] == ["'=1+1", "'@x", "' +cmd", "-5", "-2.5", "007"]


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
