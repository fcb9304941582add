"""`graphsiege-rerun` on old records and on every kind of perturbation, and what a second command may reuse."""

import json
import shutil
import sys

import numpy as np
import pytest

from graphsiege.cli import rerun
from graphsiege.defenses.defender import Defender
from graphsiege.store.record import Record, job_folders
from tests.helpers import QUICK, ROOT, command

VERSION_1 = ROOT / "tests/fixtures/version_1"
READING_MODEL = """
import torch
from torch_geometric.nn import GCN

def net(in_channels, out_channels):
    return GCN(in_channels, int(open("width.txt").read()), 2, out_channels)
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])


@pytest.mark.parametrize("job", ["job", "sweep/0", "sweep/5", "audit/0"])
def test_a_record_of_version_1_runs_again(tmp_path, job):
    shutil.copytree(VERSION_1, tmp_path, dirs_exist_ok=True)
    outcome = command(job, "-o", "again", entry=rerun.main)
    old, new = Record.load(tmp_path / job), Record.load(tmp_path / "again")
    assert (new.status, new.metric, new.budget) == ("ok", "accuracy", old.budget), outcome.out
    assert "data:" not in outcome.out


@pytest.mark.parametrize("attack", [["targets=degree", "targets.min_degree=6"], ["attacker=precomputed"]])
def test_the_rate_that_version_1_ignored_is_ignored_again(tmp_path, attack):
    assert command("attacker=random", "defender=gcn", *QUICK, "hydra.run.dir=made").code == 0
    path = ["attacker.path=made/flips.npz"] if "attacker=precomputed" in attack else []
    assert command(*attack, *path, "defender=gcn", *QUICK, "hydra.run.dir=old").code == 0
    stored = json.loads((tmp_path / "old/result.json").read_text())
    stored["config"]["rate"]["value"] = 0.1
    for key in ("metric", "goal", "budget", "inductive"):
        del stored["config"][key]
    (tmp_path / "old/result.json").write_text(json.dumps(stored))
    assert "same results" in command("old", entry=rerun.main).out


@pytest.mark.usefixtures("brief_surrogates")
def test_a_rerun_compares_scores_and_new_nodes(tmp_path):
    arguments = ["attacker=inject", "attacker.effort=0.1", "budget=3", "metric=macro_f1", "defender=gcn", *QUICK]
    assert command(*arguments, "hydra.run.dir=old").code == 0
    assert command("old", "-o", "same", entry=rerun.main).code == 0
    old, arrays = Record.load(tmp_path / "old"), dict(np.load("old/flips.npz"))
    old.model_copy(update={"test_score": [0], "clean_score": [0]}).save(tmp_path / "old")
    np.savez("old/flips.npz", **arrays | {"new_nodes": arrays["new_nodes"] + 1})
    outcome = command("old", "-o", "other", entry=rerun.main)
    assert outcome.code == 3
    assert all(words in outcome.out for words in ("test_score differs", "clean_score differs", "differ in new_nodes"))


def test_a_model_that_reads_a_file_is_never_served_from_the_cache(tmp_path):
    (tmp_path / "reading_model.py").write_text(READING_MODEL)
    arguments = ["-m", "attacker=random,none", "defender=custom", "defender.model._target_=reading_model.net", *QUICK]
    scores = []
    for width in (2, 32):
        (tmp_path / "width.txt").write_text(str(width))
        outcome = command(*arguments, "cache_dir=cache", f"hydra.sweep.dir={width}")
        assert "0 of 2 jobs came from the cache" in outcome.out
        scores.append([Record.load(job).test_score for job in job_folders(tmp_path / str(width))])
    assert scores[0] != scores[1] and not (tmp_path / "cache/scores").exists()


@pytest.mark.parametrize("cache", ["cache=false", "cache_dir=a_file/cache"])
def test_the_clean_model_is_trained_once_in_a_sweep_without_a_cache(tmp_path, monkeypatch, cache):
    (tmp_path / "a_file").touch()
    fits, fit = [], Defender.fit
    monkeypatch.setattr(Defender, "fit", lambda *given, **named: fits.append(1) or fit(*given, **named))
    outcome = command("-m", "attacker=random", "rate=0.05,0.1,0.2", "defender=gcn", cache, *QUICK)
    assert outcome.code == 0 and len(fits) == 3 + 1 and "0 of 3 jobs came from the cache" in outcome.out
