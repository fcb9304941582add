"""What earlier versions stored opens whole. The fixtures were written by the release of their format version."""

import json
import shutil

import numpy as np
import pytest
import scipy.sparse as sp

from graphsiege.cli import report
from graphsiege.store.manifest import load_jobs
from graphsiege.store.record import Record, job_folders
from tests.helpers import ROOT, command

FIXTURES = ROOT / "tests/fixtures/version_1"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    shutil.copytree(FIXTURES, tmp_path / "old")
    monkeypatch.chdir(tmp_path / "old")
    return tmp_path / "old"


def test_every_key_of_every_record_is_kept():
    folders = job_folders(FIXTURES)
    assert len(folders) == 20
    for folder in folders:
        written, record = json.loads((folder / "result.json").read_text()), Record.load(folder)
        assert {key: record.model_dump()[key] for key in written} == written
        assert (record.metric, record.test_score) == ("accuracy", written["test_accuracy"])
    assert [len(load_jobs(FIXTURES / name)) for name in ("job", "sweep", "audit")] == [1, 6, 13]


@pytest.mark.parametrize(
    ("name", "figures"),
    [("job", ["80.92 ± 6.51"]), ("sweep", ["88.82 ± 0.93", "79.61", "71.71 ± 4.65"]), ("audit", ["89.5%", "82.9%"])],
)
def test_reports_show_the_stored_figures(stored, name, figures):
    outcome = command(name, entry=report.main)
    page = (stored / name / "report.html").read_text()
    assert outcome.code == 0 and all(figure in page for figure in figures)


def test_stored_flips_give_the_stored_graph(stored):
    data = ["dataset=csv", "dataset.edges=edges.csv", "dataset.nodes=nodes.csv", "defender=gcn", "defender.epochs=2"]
    attack = ["attacker=precomputed", "attacker.path=job/flips.npz", "export=[graph]", "runs=1", "logger=none"]
    assert command(*data, *attack, "hydra.run.dir=again").code == 0
    old, new = (sp.load_npz(stored / name / "poisoned_adjacency.npz").toarray() for name in ("job", "again"))
    assert np.array_equal(old, new)
    assert (stored / "again/flips.csv").read_text() == (stored / "job/flips.csv").read_text()
