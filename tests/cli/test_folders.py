"""We delete or overwrite only what we wrote, and old results stay whole until new ones replace them whole."""

import json
import shutil

import pytest

from graphsiege.cli import report, rerun
from graphsiege.pipeline.job import Job
from graphsiege.store.record import Record, job_folders
from tests.helpers import QUICK, ROOT, command

VERSION_1 = ROOT / "tests/fixtures/version_1"
JOB = ["attacker=random", "defender=gcn", *QUICK, "hydra.run.dir=."]
SWEEP = ["-m", "attacker=random", "defender=gcn", *QUICK, "hydra.sweep.dir=out"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".unfinished" not in str(path))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"my own {name}")
    return {name: (folder / name).read_bytes() for name in names}


def test_a_second_job_removes_the_first_ones_files_and_none_of_the_users(tmp_path):
    mine = write(tmp_path, "model.pt", "flips.csv", "error.log", ".hydra/config.yaml")
    assert command(*JOB, "export=[predictions,graph]").code == 0
    mine |= write(tmp_path, "predictions.csv")
    assert command(*JOB, "rate=0.2").code == 0
    assert contents(tmp_path).items() >= mine.items() and not (tmp_path / "poisoned_edges.csv").exists()
    assert Record.load(tmp_path).rate == 0.2


@pytest.mark.parametrize("name", ["predictions.csv", "result.json"])
def test_a_users_file_in_the_way_stops_the_job(tmp_path, name):
    mine = write(tmp_path, name)
    outcome = command(*JOB, "export=[predictions]")
    assert outcome.code == 1 and f"{name} is in the way" in outcome.err and contents(tmp_path) == mine


def test_an_input_that_we_wrote_is_neither_deleted_nor_overwritten(tmp_path):
    assert command(*JOB, "export=[graph]").code == 0
    before = contents(tmp_path)
    outcome = command(*JOB, "constraints.protected_edges=poisoned_edges.csv", "rate=0.2", "export=[graph]")
    assert outcome.code == 1 and "poisoned_edges.csv is an input" in outcome.err and contents(tmp_path) == before
    assert command("attacker=precomputed", "attacker.path=poisoned_adjacency.npz", *JOB[1:]).code == 0
    assert contents(tmp_path)["poisoned_adjacency.npz"] == before["poisoned_adjacency.npz"]
    assert command("attacker=precomputed", "attacker.path=flips.npz", *JOB[1:]).code == 0


@pytest.mark.parametrize("mistake", ["constraints.controlled_nodes=nowhere.txt", "runs=0"])
def test_a_failed_job_leaves_the_earlier_one_whole(tmp_path, mistake):
    assert command(*JOB).code == 0
    before, outcome = contents(tmp_path), command(*JOB, mistake)
    assert outcome.code == 1 and "are unchanged" in outcome.out and contents(tmp_path) == before
    assert not list(tmp_path.glob(".unfinished*"))


def test_a_sweep_is_replaced_whole_or_not_at_all(tmp_path, monkeypatch):
    out = tmp_path / "out"
    assert command(*SWEEP, "rate=0.05,0.1,0.2", "experiment.tables=[{name:old}]").code == 0
    mine = write(out, "notes.txt", "tables/mine.csv", "1/model.pt")
    before = contents(out)
    assert command(*SWEEP, "constraints.controlled_nodes=nowhere.txt").code == 1
    assert "This attempt is in" in command(*SWEEP, "rate=0.1,900").out
    with monkeypatch.context() as patch:
        run = Job.run

        def stop_at_second(job, *arguments):
            if job.attack.rate == 0.3:
                raise KeyboardInterrupt
            return run(job, *arguments)

        patch.setattr(Job, "run", stop_at_second)
        assert command(*SWEEP, "rate=0.1,0.3").code == 130
    assert contents(out) == before and len(job_folders(out)) == 3

    outcome = command(*SWEEP, "rate=0.2")
    assert outcome.code == 0 and "1 of 1 jobs came from the cache" in outcome.out
    after = contents(out)
    assert after.items() >= mine.items() and [Record.load(job).rate for job in job_folders(out)] == [0.2]
    assert not (out / "2").exists() and not (out / "figures").exists() and not list(out.glob("tables/old.*"))
    assert b"unfinished" not in after["summary.csv"]


@pytest.mark.parametrize("name", ["summary.csv", "report.html", "0/flips.npz"])
def test_a_users_file_in_the_way_stops_a_sweep_before_it_runs(tmp_path, name):
    mine = write(tmp_path / "out", name)
    assert "is in the way" in command(*SWEEP).err and contents(tmp_path / "out") == mine


@pytest.mark.parametrize(("entry", "name"), [(report.main, "tables/accuracy.csv"), (rerun.main, "0/result.json")])
def test_reports_and_reruns_overwrite_only_their_own_files(tmp_path, entry, name):
    assert command(*SWEEP).code == 0
    assert [command("out", "-o", "again", entry=entry).code for _ in range(2)] == [0, 0]
    write(tmp_path / "again", name)
    before = contents(tmp_path / "again")
    assert "is in the way" in command("out", "-o", "again", entry=entry).err and contents(tmp_path / "again") == before


def test_a_job_of_version_1_is_replaced_but_for_what_the_user_changed(tmp_path):
    shutil.copytree(VERSION_1 / "job", tmp_path, dirs_exist_ok=True)
    mine = write(tmp_path, "model.pt", "distrusted.csv")
    assert command(*JOB).code == 0
    assert contents(tmp_path).keys() == {*mine, "result.json", "flips.npz", "predictions.npz", ".job.sha256"}


def test_an_audit_of_version_1_is_replaced_with_its_report(tmp_path):
    out = shutil.copytree(VERSION_1 / "audit", tmp_path / "out")
    (out / "tables").mkdir()
    (out / "tables/old.csv").write_text("attacker,column,status,mean,std,n,varied,beyond_noise,note,paper\r\n")
    (out / "tables/old.tex").write_text("% Needs \\usepackage{booktabs,graphicx}.\n")
    (out / "report.html").write_text("<title>Audit · graphsiege</title>")
    mine = write(out, "tables/mine.csv", "tables/mine.tex", "figures/mine.png", "7/model.pt")
    before = contents(out)
    assert command(*SWEEP, "constraints.controlled_nodes=nowhere.txt").code == 1 and contents(out) == before
    assert command(*SWEEP).code == 0
    stayed = {name for name, content in contents(out).items() if before.get(name) == content}
    assert stayed == set(mine)


def test_a_list_of_files_cannot_lead_out_of_its_folder(tmp_path):
    assert command(*SWEEP).code == 0
    assert command(*JOB).code == 0
    listed = (tmp_path / ".job.sha256").read_text().replace("  ", "  ../")
    (tmp_path / "out/.sweep.sha256").write_text(listed)
    manifest = json.loads((tmp_path / "out/sweep.json").read_text())
    manifest["jobs"].append(manifest["jobs"][0] | {"folder": ".."})
    (tmp_path / "out/sweep.json").write_text(json.dumps(manifest))
    assert command(*SWEEP).code == 0 and (tmp_path / "flips.npz").exists()
