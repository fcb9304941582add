"""Workers and clusters. A stand-in for SLURM's executor runs the tasks in this process."""

import sys

import pytest
import submitit
import torch
from submitit.core.utils import UncompletedJobError

from graphsiege.cli import launchers
from graphsiege.store.record import Record, job_folders
from tests.helpers import QUICK, command

FATAL_CLEANER = """
import os
import signal

from graphsiege.defenses.defender import Cleaner

class Fatal(Cleaner):
    number: int = 0

    def __call__(self, graph):
        if self.number == 1:
            os.kill(os.getpid(), signal.SIGKILL)
        return graph
"""
CLEAN = ["attacker=none", "defender=gcn", *QUICK]


def statuses(folder):
    return [Record.load(job).status for job in job_folders(folder)]


def test_a_killed_worker_fails_its_job_and_the_rest_go_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    # Workers of an earlier test would not find the module.
    pytest.importorskip("joblib.externals.loky").get_reusable_executor().shutdown()
    (tmp_path / "fatal.py").write_text(FATAL_CLEANER)
    cleaner = ["defender.cleaner._target_=fatal.Fatal", "defender.cleaner.number=0,1,2"]
    outcome = command("-m", "launcher=cores", *CLEAN, *cleaner, "hydra.sweep.dir=out")
    assert (outcome.code, statuses(tmp_path / "out")) == (1, ["ok", "failed", "ok"])
    assert outcome.err == "error: 1 of 3 jobs failed: its process was killed, most likely for lack of memory\n"
    assert (tmp_path / "out/report.html").exists() and not list(tmp_path.rglob(".unfinished*"))


def test_a_sweep_fits_slurms_arrays_and_outlives_a_time_out(tmp_path, monkeypatch):
    sizes = []

    class Task:
        def __init__(self, function, arguments):
            self.function, self.arguments = function, arguments

        def result(self):
            if "model_seed=1" in self.arguments[0]:
                raise UncompletedJobError("Job 7_1 has not produced any output (state: TIMEOUT)")
            return self.function(*self.arguments)

    def map_array(executor, function, *columns):
        sizes.append(len(columns[0]))
        assert executor._executor.parameters["time"] == 240
        return [Task(function, arguments) for arguments in zip(*columns, strict=True)]

    monkeypatch.setattr(submitit.SlurmExecutor, "affinity", classmethod(lambda _: 2))
    monkeypatch.setattr(submitit.AutoExecutor, "map_array", map_array)
    monkeypatch.setattr(submitit, "JobEnvironment", lambda: type("Environment", (), {"job_id": "7"}))
    assert launchers.LARGEST_ARRAY <= 1001
    monkeypatch.setattr(launchers, "LARGEST_ARRAY", 3)
    arguments = ["launcher=slurm", "trainer.threads=1", "model_seed=range(4)", *CLEAN, f"hydra.sweep.dir={tmp_path}"]
    outcome = command("-m", *arguments)
    assert (sizes, statuses(tmp_path)) == ([3, 1], ["ok", "failed", "ok", "ok"])
    assert outcome.code == 1 and "1 of 4 jobs failed: it ran out of time" in outcome.err


def test_a_stray_checkpoint_is_not_resumed_from_under_slurm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_NTASKS", "1")
    monkeypatch.setenv("SLURM_JOB_NAME", "sweep")
    torch.save({}, tmp_path / "hpc_ckpt_1.ckpt")
    assert command(*CLEAN, "cache=false").code == 0
