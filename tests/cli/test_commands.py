import csv
import json
import signal
import subprocess
import sys
import time

import pytest
import torch
from hydra._internal.config_loader_impl import ConfigLoaderImpl

from graphsiege.cli import job_bar, report, rerun
from graphsiege.cli.exits import clean_exit
from graphsiege.store.record import Record, job_folders
from tests.helpers import QUICK, ROOT, Terminal, command

GRID = ["-m", "attacker=peega,random", "defender=gcn", "rate=0.05,0.1", *QUICK]


def accuracies(folder):
    return [(r.attacker, r.rate, r.test_accuracy) for r in map(Record.load, job_folders(folder))]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return folder / "out", command(*GRID, f"hydra.sweep.dir={folder}/out", f"cache_dir={folder}/cache")


def test_a_sweep_prints_one_table_and_leaves_its_files(sweep):
    folder, outcome = sweep
    assert (outcome.code, outcome.err) == (0, "")
    assert outcome.out.startswith("Accuracy (%): synthetic (generated), poisoning\n") and outcome.out.count("\n") < 15
    rows = list(csv.DictReader((folder / "summary.csv").open()))
    assert [(row["attacker"], row["rate"], row["budget"]) for row in rows] == [
        (attacker, rate, budget) for attacker in ("peega", "random") for rate, budget in (("0.05", "12"), ("0.1", "24"))
    ]
    assert {path.name for path in (folder / "0").iterdir()} >= {"result.json", "flips.npz", "predictions.npz"}


def test_the_report_is_rebuilt_from_the_records(sweep, tmp_path):
    assert command(sweep[0], "-o", tmp_path, entry=report.main).code == 0
    for name in ("tables/accuracy.tex", "report.html"):
        assert (tmp_path / name).read_bytes() == (sweep[0] / name).read_bytes()
    assert "no result.json" in command(tmp_path, entry=report.main).err


def test_a_rerun_is_the_same_and_reports_what_is_not(sweep, tmp_path):
    outcome = command(sweep[0], "-o", tmp_path / "again", entry=rerun.main)
    assert outcome.code == 0 and outcome.out.count("same results") == 4
    assert not Record.load(tmp_path / "again/3").attack_cached
    old = Record.load(sweep[0] / "0")
    old.model_copy(update={"test_accuracy": [0, 0], "versions": old.versions | {"torch": "1.0", "graph": "x"}}).save(
        tmp_path / "old"
    )
    outcome = command(tmp_path / "old", entry=rerun.main)
    assert outcome.code == 3
    assert all(words in outcome.out for words in ("test_accuracy differs", "torch was 1.0", "the graph differs"))


def test_two_workers_give_the_same_results(sweep, tmp_path):
    assert command(*GRID, "launcher=cores", f"hydra.sweep.dir={tmp_path}/out", f"cache_dir={tmp_path}/cache").code == 0
    assert accuracies(tmp_path / "out") == accuracies(sweep[0])


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_sweep_resumes_to_the_same_results(sweep, tmp_path, stop):
    arguments = [*GRID, "model_seed=0,1,2", f"cache_dir={tmp_path}/cache"]
    process = subprocess.Popen(
        [sys.executable, ROOT / "run.py", *arguments, f"hydra.sweep.dir={tmp_path}/first"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    while not (tmp_path / "first/1/result.json").exists():
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(stop)
    _, errors = process.communicate()
    if stop == signal.SIGINT:
        assert process.returncode == 130 and errors.count("\n") == 1 and not list(tmp_path.rglob("*.tmp"))
    finished = len(job_folders(tmp_path / "first"))
    assert finished < 12 and "not run" in command(tmp_path / "first", entry=report.main).out
    assert command(*arguments, f"hydra.sweep.dir={tmp_path}/second").code == 0
    assert sum(Record.load(job).job_cached for job in job_folders(tmp_path / "second")) >= finished
    assert accuracies(tmp_path / "second")[::3] == accuracies(sweep[0])


def test_ctrl_c_in_a_destructor_is_not_lost(capsys):
    class Unlucky:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(SystemExit, match="130"), clean_exit():
        Unlucky()
        for _ in range(3000):
            time.sleep(0.01)
        print("went on")
    assert capsys.readouterr() == ("", "interrupted; finished jobs are kept, and the same command resumes\n")


def test_a_failed_job_is_recorded_and_the_rest_go_on(tmp_path):
    outcome = command("-m", "attacker=random", "defender=gcn", "rate=900,0.1", *QUICK, f"hydra.sweep.dir={tmp_path}")
    assert outcome.code == 1 and "1 of 2 jobs failed: the budget is" in outcome.err and "failed" in outcome.out
    assert [Record.load(job).status for job in job_folders(tmp_path)] == ["failed", "ok"]


def test_a_setting_of_swept_methods_reaches_them(tmp_path):
    arguments = [
        "attacker=random",
        "attacker.action=remove",
        "defender=jaccard,jaccard",
        "defender.cleaner.threshold=0.2",
    ]
    assert (
        command("-m", *arguments, "defender.patience=null", "rate=low", *QUICK, f"hydra.sweep.dir={tmp_path}").code == 0
    )
    assert len(job_folders(tmp_path)) == 1
    assert Record.load(tmp_path / "0").changed_settings["defender.cleaner.threshold"] == 0.2


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("attacker=pega", "Did you mean 'peega'"),
        ("atacker=peega", "no setting 'atacker'"),
        ("attacker.lamm=1", "no setting 'attacker.lamm'"),
        ("+attacker.lamm=1", "no setting 'lamm'"),
        ("attacker.lam=O.1", "lam='O.1' should be a valid number"),
        ("attacker.flip=edge", "flip='edge' should be 'auto'"),
        ("rate=-1", "rate=-1 should be greater than or equal to 0"),
        ("rate=abc", "no rate 'abc'"),
        ("rate=5%", "rate='5%' should be a valid number"),
        ("rate=0.1,0.2", "Add -m"),
        ("rate=9000", "only"),
        ("rate=nan", "no rate 'nan'"),
        ("attacker=null", "no attacker 'null'"),
        ("tuning.grid=5", "tuning.grid holds several settings"),
        ("+trainer.max_epochs=5", "no setting 'trainer.max_epochs'"),
        ("+goal.hid=1", "Did you mean 'goal.hide'"),
        ("~trainer.gpu_index", "trainer.gpu_index needs a value"),
        ("defender.hidden=${nope}", "'nope' not found"),
        ("attacker._target_=nowhere.Mine", "target 'nowhere.Mine': ModuleNotFoundError: No module named 'nowhere'"),
        ("runs=0", "runs=0"),
        ("mode=poison", "mode='poison'"),
        ("attacker=precomputed", "attacker.path needs a value"),
        ("constraints.controlled_nodes=nowhere.txt", "no file nowhere.txt"),
        ("+tuning.grid={hiden:[8]}", "no setting 'hiden'"),
        pytest.param(
            "trainer=gpu", "GPU", marks=pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
        ),
    ],
)
@pytest.mark.parametrize("flags", [[], ["-m"]], ids=["job", "sweep"])
def test_bad_input_gets_two_lines_at_most(tmp_path, flags, argument, message):
    if flags and "," in argument:
        argument, message = "rate=interval(0,1)", "rate"
    outcome = command(*flags, *QUICK, argument, f"hydra.run.dir={tmp_path}", f"hydra.sweep.dir={tmp_path}")
    assert outcome.code == 1 and message in outcome.err and outcome.err.count("\n") <= 2
    if (tmp_path / "result.json").exists():
        assert json.loads((tmp_path / "result.json").read_text())["status"] == "failed"


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("experiment.tables=[{values:[]}]", "at least 1 item"),
        ("experiment.figures=[{kind:pie}]", "kind='pie'"),
        ("experiment.settings=[{set:{runs:1}}]", "needs the setting 'when'"),
    ],
)
def test_a_mistake_in_an_experiment_is_found_before_any_job(tmp_path, argument, message):
    outcome = command("-m", *QUICK, argument, f"hydra.sweep.dir={tmp_path}")
    assert outcome.code == 1 and message in outcome.err and not job_folders(tmp_path)


def test_an_experiment_without_the_flag_names_the_mistaken_override(tmp_path):
    assert "no setting 'runz'" in command("experiment=table4", "runz=2", *QUICK, f"hydra.sweep.dir={tmp_path}").err


def test_a_failed_job_says_only_why(tmp_path):
    assert command("runs=0", f"hydra.run.dir={tmp_path}").err == "error: Job: runs=0 should be greater than 0\n"


def test_a_sweep_with_and_without_a_cleaner_composes_each_job_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    composed, compose = [], ConfigLoaderImpl.load_sweep_config
    monkeypatch.setattr(ConfigLoaderImpl, "load_sweep_config", lambda *a: composed.append(a) or compose(*a))
    assert command("-m", "attacker=none", "defender=gcn", "cleaner=null,jaccard", "targets=null", *QUICK).code == 0
    (folder,) = (tmp_path / "outputs").iterdir()
    assert [Record.load(job).defender for job in job_folders(folder)] == ["gcn", "gcn+jaccard"] and len(composed) == 2


def test_help_and_misspelt_options_do_not_load_torch():
    code = "import sys; sys.modules['torch'] = None; from graphsiege.cli.main import main; main()"
    cases = {"--help": "attacker: adaptive", "defender=gnt": "Did you mean", "-m defender=gcn,gnt": "Did you mean"}
    for line, words in cases.items():
        done = subprocess.run([sys.executable, "-c", code, *line.split()], capture_output=True, text=True, check=False)
        assert words in done.stdout + done.stderr and "Traceback" not in done.stderr


def test_flags_and_plus_signs_go_wherever_one_would_put_them(tmp_path):
    arguments = ["attacker=none", "-m", "defender=gcn", "+cleaner=jaccard", "tuning.grid={hidden:[4,8]}", *QUICK]
    assert command(*arguments, f"hydra.sweep.dir={tmp_path}").code == 0
    record = Record.load(tmp_path / "0")
    assert (record.defender, record.tuning["grid"]) == ("gcn+jaccard", {"hidden": [4, 8]})
    assert command(*arguments, "--cfg", "job", "-p", "runs").out.split() == ["2"]


def test_a_second_cleaner_does_not_replace_the_defenders_own(tmp_path):
    (tmp_path / "defender").mkdir()
    (tmp_path / "defender/mine.yaml").write_text("defaults: [gat, /cleaner/svd, _self_]")
    out = tmp_path / "out"
    arguments = ["attacker=none", "defender=gcn,svd,mine", "cleaner=jaccard", *QUICK, f"hydra.sweep.dir={out}"]
    assert command("--config-dir", tmp_path, "-m", *arguments).code == 0
    assert [Record.load(job).status for job in job_folders(out)] == ["ok", "not_applicable", "not_applicable"]
    assert command(out, entry=rerun.main).code == 0


def test_a_list_of_rates_may_mix_numbers_and_presets(tmp_path):
    for name, rates in (("number_first", "0.02,high"), ("preset_first", "high,0.02")):
        arguments = ["attacker=none", "defender=mlp", f"rate={rates}", *QUICK, f"hydra.sweep.dir={tmp_path / name}"]
        assert command("-m", *arguments).code == 0
        assert {Record.load(job).rate for job in job_folders(tmp_path / name)} == {0.02, 0.2}


def test_a_terminal_shows_how_many_jobs_are_done(monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setattr(job_bar, "SECONDS_BETWEEN_LOOKS", 0.01)
    deadline = time.monotonic() + 30
    with job_bar.job_bar(5, lambda number: number in (0, 3)):
        while "2/5" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert "2/5" in terminal.getvalue()
