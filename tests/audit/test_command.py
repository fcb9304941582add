import contextlib
import json
import re
import shlex
import shutil
from pathlib import Path
from statistics import fmean

import pytest

import graphsiege
from graphsiege.cli import report, rerun
from graphsiege.cli.audit_jobs import _as_override
from graphsiege.defenses.gcn import Gcn
from graphsiege.pipeline.audit import AuditSettings
from graphsiege.pipeline.audit.bench import Bench
from graphsiege.store.manifest import load_jobs
from graphsiege.store.record import Record
from tests.audit.graphs import RARE, write_tables
from tests.helpers import TINY, command

TABLES = ["dataset=csv", "dataset.edges=edges.csv", "dataset.nodes=nodes.csv"]
BRIEF = ["experiment=audit", "defender.epochs=30", "audit.seconds_per_attack=0.01", "logger=none", "runs=2"]
GATE = [*BRIEF, *TABLES, "audit.min_edits=30", "audit.defenses=[edge_free]"]
EVASION = [*BRIEF, *TABLES, "audit.threats=[evasion]", "audit.defenses=[]"]


def verdict_in(folder):
    return json.loads((Path(folder) / "verdict.json").read_text())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    home = tmp_path_factory.mktemp("audit")
    write_tables(home)
    with contextlib.chdir(home):
        return home, command(*GATE, "hydra.sweep.dir=gate")


@pytest.fixture
def outcome(audited, monkeypatch):
    monkeypatch.chdir(audited[0])
    return audited[1]


def test_the_gate_fails_and_speaks_of_the_rare_class(outcome):
    verdict = verdict_in("gate")
    assert outcome.code == 3 and outcome.err.startswith("Fail:")
    assert (verdict["status"], verdict["metric"], verdict["hidden_class"]) == ("fail", "balanced_accuracy", RARE)
    assert f"the recall of {RARE} from" in verdict["sentences"][2]
    assert [name for name, threat in verdict["threats"].items() if "reason" in threat] == ["shift", "label_flip"]
    assert verdict["recommendation"]["name"] == "edge_free"


def test_the_gate_runs_the_budget_that_it_is_asked_about(outcome):
    records = [record for _, record in load_jobs(Path("gate")) if record.defender == "gcn" and record.budget == 30]
    ran = {(record.attacker, record.mode, record.inductive, len(record.test_score)) for record in records}
    assert ran >= {("auto", "evasion", True, 1), ("inject", "evasion", True, 1), ("auto", "poisoning", False, 2)}


def test_every_number_is_reproduced_by_a_printed_command(outcome):
    verdict, again = verdict_in("gate"), {}
    for number, line in verdict["commands"].items():
        assert f"[{number}] {line}\n" in outcome.out
        assert command(*shlex.split(line)[1:], "cache=false", f"hydra.run.dir=again/{number}").code == 0
        again[number] = Record.load(Path("again", number))
    for sentence in verdict["sentences"]:
        cited = [again[number] for group in re.findall(r"\[([\d, ]+)\]", sentence) for number in group.split(", ")]
        shares = [fmean(record.test_score) for record in cited]
        shares += [share for r in cited for share in (*r.statistics["recall"], r.statistics["majority_score"])]
        assert set(re.findall(r"\d+\.\d%", sentence)) <= {f"{100 * share:.1f}%" for share in shares}
    for threat in (threat for threat in verdict["threats"].values() if threat.get("edits")):
        record = again[threat["job"]]
        assert record.edge_flips == threat["edits"]
        assert fmean(record.clean_score) - fmean(record.test_score) >= 0.05 - 1e-9
    costs = again[verdict["node_costs"]["job"]].statistics["node_costs"]
    assert verdict["node_costs"]["shares"][0] == [1, fmean(len(cost["edits"] or []) == 1 for cost in costs)]


def test_the_pages_keep_text_as_text_and_one_has_no_ids(outcome):
    page, anonymous = (Path("gate", name).read_text() for name in ("report.html", "report_without_ids.html"))
    assert "&lt;b&gt;acct&lt;/b&gt;-" in page and "<b>" not in page and "This page holds node IDs" in page
    assert "acct" not in anonymous and verdict_in("gate")["sentences"][0] in anonymous


def test_report_and_rerun(outcome):
    assert command("gate", "-o", "rebuilt", entry=report.main).code == 0
    assert verdict_in("rebuilt") == verdict_in("gate")
    again = command("gate", "-o", "rerun", entry=rerun.main)
    assert again.code == 0 and again.out.count("same results") == len(load_jobs(Path("gate")))


def test_a_job_with_stored_edits_is_rerun_after_the_audit_has_moved(outcome, tmp_path):
    kinds = {folder.name: record.config["audit_step"]["kind"] for folder, record in load_jobs(Path("gate"))}
    stored = {kind: number for number, kind in kinds.items() if kind in ("trimmed", "replayed")}
    assert len(stored) == 2
    shutil.move("gate", tmp_path / "moved")
    try:
        assert [command(tmp_path / "moved" / number, entry=rerun.main).code for number in stored.values()] == [0, 0]
    finally:
        shutil.move(tmp_path / "moved", "gate")


def test_python_has_the_same_runner(outcome):
    settings = AuditSettings(min_edits=30, threats=["evasion", "injection"], defenses=[], seconds_per_attack=0.01)
    verdict = graphsiege.audit(write_tables(Path()).load(), Gcn(epochs=30), out="python", settings=settings, runs=2)
    for name in settings.threats:
        assert verdict.threats[name]["curve"] == verdict_in("gate")["threats"][name]["curve"]
    cheapest = verdict.threats["evasion"]
    assert cheapest["command"] == f"verdict.rerun({cheapest['job']})"
    assert verdict.rerun(int(cheapest["job"])).test_score == [cheapest["score"]]


def test_a_failed_rerun_loses_nothing(outcome):
    before = contents("gate")
    for mistake in ("dataset.edges=edgez.csv", "defender.lr=1e30"):
        assert command(*GATE, mistake, "hydra.sweep.dir=gate").code == 1
        assert contents("gate") == before


def test_ctrl_c_leaves_a_report_of_what_finished(outcome, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Bench, "node_costs", interrupted)
    stopped = command(*EVASION, "hydra.sweep.dir=stopped")
    verdict = verdict_in("stopped")
    assert stopped.code == 130 and "The report is stopped/report.html" in stopped.out
    assert (verdict["status"], verdict["reason"]) == ("undecided", "the audit was interrupted") and verdict["edits"]


@pytest.mark.usefixtures("brief_surrogates")
def test_what_is_reported_is_what_ran(tmp_path):
    arguments = ["attacker=cluster_meta", "attacker.revisions=2", "rate=0.02,0.01", "audit.defenses=[]"]
    outcome = command(*TINY, *BRIEF, *arguments, f"hydra.sweep.dir={tmp_path}")
    records = [record for _, record in load_jobs(tmp_path) if record.attacker == "cluster_meta"]
    assert outcome.code == 0 and "Poisoning is tested by cluster_meta (revisions=2)" in outcome.out
    assert [record.budget for record in records[:2]] == [4, 2]
    assert all(r.changed_settings["attacker.revisions"] == r.config["attacker"]["revisions"] == 2 for r in records)


def test_a_pass_under_poisoning_also_tries_a_smaller_budget(tmp_path):
    arguments = ["attacker=random", "rate=0.05", "audit.min_edits=12", "audit.points=60", "audit.defenses=[]"]
    assert command(*TINY, *BRIEF, *arguments, f"hydra.sweep.dir={tmp_path}").code == 0
    assert [record.budget for _, record in load_jobs(tmp_path) if record.attacker == "random"] == [12, 3]


def test_a_targeted_pass_also_tries_a_smaller_budget(tmp_path):
    arguments = ["attacker=random", "targets=ids", "targets.ids=[3,4]", "targets.budget=8", "audit.min_edits=16"]
    command(*TINY, *BRIEF, *arguments, "audit.points=101", "audit.defenses=[]", f"hydra.sweep.dir={tmp_path}")
    assert [record.budget for _, record in load_jobs(tmp_path) if record.attacker == "random"] == [16, 4]


def test_a_targeted_audit_compares_the_targets_with_the_targets(tmp_path):
    arguments = ["targets=degree", "targets.min_degree=6", "targets.budget=3", "audit.threats=[evasion]"]
    outcome = command(*TINY, *BRIEF, *arguments, "audit.defenses=[edge_free]", f"hydra.sweep.dir={tmp_path}")
    verdict, records = verdict_in(tmp_path), [record for _, record in load_jobs(tmp_path)]
    on_targets = {fmean(record.statistics["target_accuracy"]) for record in records}
    assert outcome.code == 0 and len({tuple(record.statistics["target_nodes"]) for record in records}) == 1
    scores = [score for _, score in verdict["threats"]["evasion"]["curve"]]
    assert {verdict["clean"], verdict["defenses"]["edge_free"]["clean"], *scores} <= on_targets
    assert "commonest" not in outcome.out and "accuracy on the" in verdict["sentences"][0]


def test_each_defense_has_a_command_that_makes_it(outcome):
    arguments = [*EVASION, "defender.epochs=12", "audit.defenses=[adversarial,cautious]"]
    assert command(*arguments, "hydra.sweep.dir=defended").code == 0
    records = {record.defender: record for _, record in load_jobs(Path("defended"))}
    assert list(records) == ["gcn", "gcn+adversarial", "gnat_plus (edge_trust=0.25)"]
    for record in list(records.values())[1:]:
        line = shlex.split(record.config["audit_step"]["command"])
        assert command(*line[1:], "hydra.run.dir=defended_again").code == 0
        again = Record.load(Path("defended_again"))
        assert (again.changed_settings, again.test_score) == (record.changed_settings, record.test_score)


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("defender=gcn,gat", "an audit is of one model"),
        ("budget=10", "searches for its budgets"),
        ("attacker.effort=2", "needs attacker=NAME"),
        ("audit.min_edit=3", "Did you mean 'audit.min_edits'"),
        ("audit.rates=[0.0001]", "not a single edit"),
        ("audit.rates=[0.1] rate=0.2", "not both"),
        ("targets=degree targets.min_degree=6 rate=0.2", "no effect on an audit with targets"),
    ],
)
def test_mistakes_are_named(argument, words, tmp_path):
    outcome = command(*TINY, *BRIEF, *argument.split(), f"hydra.sweep.dir={tmp_path}")
    assert outcome.code == 1 and words in outcome.err and "Traceback" not in outcome.err


@pytest.mark.parametrize("text", ["fraud", "1", "007", "true", "a b", "it's", 'x\\"y', "end\\", "é,ü", "[a]"])
def test_hydra_reads_a_printed_value_back(text):
    from hydra.core.override_parser.overrides_parser import OverridesParser

    assert OverridesParser.create().parse_override(f"key={_as_override(text)}").value() == text
