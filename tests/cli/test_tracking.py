"""W&B, by reading its offline runs back. Nothing here meets a server."""

import json
import struct
from statistics import fmean

import pytest
import yaml
from wandb.proto.wandb_internal_pb2 import Record as Message

from graphsiege.cli.dashboard import workspace
from graphsiege.store.record import Record
from tests.helpers import ROOT, TINY, command

BLOCK, HEADER, WHOLE, LAST = 32768, 7, 1, 4


def messages(path):
    """The file is a LevelDB log: blocks of fragments, each behind its checksum, length and kind."""
    data, place, pending = path.read_bytes(), HEADER, b""
    while place + HEADER <= len(data):
        _, size, kind = struct.unpack_from("<IHB", data, place)
        pending += data[place + HEADER : place + HEADER + size]
        place += HEADER + size
        place += -place % BLOCK if -place % BLOCK < HEADER else 0
        if kind in (WHOLE, LAST):
            yield Message.FromString(pending)
            pending = b""


def as_dict(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def read_run(folder):
    (path,) = folder.glob("wandb/offline-run-*/run-*.wandb")
    found = list(messages(path))
    run = next(message.run for message in found if message.HasField("run"))
    for update in (message.config.update for message in found if message.HasField("config")):
        run.config.update.extend(update)
    history = [as_dict(message.history.item) for message in found if message.HasField("history")]
    return run, history, [message.artifact for message in found if message.HasField("artifact")]


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tracked")
    outcome = command(
        "-m", "defender=gcn", "rate=0.05,0.1", *TINY, "defender.epochs=6", "cache=false", f"hydra.sweep.dir={folder}"
    )
    assert (outcome.code, outcome.err) == (0, "")
    return folder


def test_each_job_is_a_run_with_flat_names_curves_and_flips(sweep):
    for job, rate in (("0", 0.05), ("1", 0.1)):
        run, history, artifacts = read_run(sweep / job)
        wanted = {"dataset": "synthetic", "attacker": "peega", "defender": "gcn", "rate": rate, "generated": True}
        assert as_dict(run.config.update).items() >= wanted.items() and run.run_group == sweep.name
        assert [row["trainer/global_step"] for row in history if "curves/val_accuracy" in row] == list(range(6))
        assert history[-1]["test_accuracy_mean"] == fmean(Record.load(sweep / job).test_accuracy)
        assert history[-1]["test_score_mean"] == history[-1]["test_accuracy_mean"] > 0
        assert {"test_accuracy_std", "clean_score_mean"} <= history[-1].keys()
        assert [entry.path for entry in artifacts[0].manifest.contents] == ["flips.npz"]


def test_the_summary_run_holds_tables_and_figures(sweep):
    run, (logged,), _ = read_run(sweep)
    assert (run.job_type, run.run_group) == ("summary", sweep.name)
    assert {key.partition(".")[0] for key in logged} >= {"tables/accuracy", "figures/rates"}


def exit_code(folder):
    (path,) = folder.glob("wandb/offline-run-*/run-*.wandb")
    return next(message.exit.exit_code for message in messages(path) if message.HasField("exit"))


def test_runs_need_no_file_outside_their_own_folder(sweep):
    for folder, wanted in ((sweep, ".table.json"), (sweep / "0", "flips.npz")):
        (path,) = folder.glob("wandb/offline-run-*/run-*.wandb")
        found = list(messages(path))
        assert not any(entry.local_path for message in found for entry in message.artifact.manifest.contents)
        files = [file.path for message in found for file in message.files.files]
        assert any(name.endswith(wanted) for name in files)
        assert all((path.parent / "files" / name).is_file() for name in files)
        assert not any(file.is_symlink() for file in folder.glob("wandb/**/files/**/*"))


def test_a_failed_job_shows_as_failed_and_a_resumed_one_counts_once(tmp_path):
    arguments = ["-m", "attacker=random", "defender=gcn", "rate=0.1,900", *TINY, "defender.epochs=2", "metric=macro_f1"]
    for folder in ("first", "first", "second"):
        outcome = command(*arguments, f"hydra.sweep.dir={tmp_path / folder}", f"cache_dir={tmp_path}/cache")
        assert outcome.code == 1 and outcome.err.count("\n") == 1
    assert [exit_code(tmp_path / "first" / job) for job in ("0", "1", ".")] == [0, 1, 0]
    run, history, _ = read_run(tmp_path / "first/0")
    assert run.run_id == read_run(tmp_path / "second/0")[0].run_id != read_run(tmp_path / "first/1")[0].run_id
    assert "curves/val_score" in history[0] and as_dict(run.config.update)["metric"] == "macro_f1"
    assert history[-1]["test_score_mean"] == fmean(Record.load(tmp_path / "first/0").test_score)


@pytest.mark.parametrize(
    ("error", "code", "words"),
    [(KeyboardInterrupt(), 130, "interrupted"), (OSError(28, "No space left on device"), 1, "No space left")],
)
def test_ctrl_c_and_a_full_disk_are_one_line(tmp_path, monkeypatch, error, code, words):
    def stop(*_):
        raise error

    monkeypatch.setattr(Record, "save", stop)
    outcome = command("attacker=none", "defender=gcn", *TINY, "defender.epochs=2", f"hydra.run.dir={tmp_path}")
    assert outcome.code == code and words in outcome.err and outcome.err.count("\n") == 1
    assert exit_code(tmp_path) == 1 and [path.name for path in tmp_path.iterdir()] == ["wandb"]


def test_the_dashboard_and_the_sweep_file_name_what_is_logged(sweep):
    _, history, _ = read_run(sweep / "0")
    logged = {key for row in history for key in row}
    scores, attacks, training = (section.panels for section in workspace("team", "project").sections)
    names = [
        *(panel.y.name for panel in scores),
        *(name for panel in attacks for name in panel.metrics),
        *(panel.y[0] for panel in training),
    ]
    search = yaml.safe_load((ROOT / "wandb_sweep.yaml").read_text())
    assert {*names, search["metric"]["name"]} <= logged
    assert workspace("team", "project")._to_model().spec


def test_a_trial_of_the_sweep_file_runs(tmp_path):
    search = yaml.safe_load((ROOT / "wandb_sweep.yaml").read_text())
    trial = [f"{key}={values['values'][0]}" for key, values in search["parameters"].items()]
    assert (
        command(
            *trial, "dataset=synthetic", *TINY, "defender.epochs=2", "logger=none", f"hydra.run.dir={tmp_path}"
        ).code
        == 0
    )
