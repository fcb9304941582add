"""The rules of the verdict, on records that are written here and not measured."""

from pathlib import Path

import numpy as np
import pytest

from graphsiege.analysis.audit.finding import Finding
from graphsiege.analysis.audit.report import write_audit_report
from graphsiege.analysis.audit.results import Results
from graphsiege.analysis.audit.trials import Step, Trial
from graphsiege.analysis.audit.verdict import Verdict
from graphsiege.analysis.rows import Row
from graphsiege.pipeline.audit.budgets import Budgets
from graphsiege.store.audit_file import AuditFile
from graphsiege.store.record import Record


def job(budget, *scores, model="gcn", recall=1.0, record=None, doubts=(), beats_guessing=True, **step):
    """A budget of 0 is the clean job."""
    statistics = {"majority_accuracy": 0.5, "test_nodes": 2000, "class_names": ["fraud"], "recall": [recall]}
    fields = {"status": "ok", "dataset": "graph", "attacker": "auto", "defender": model, "mode": "evasion"}
    fields |= {"metric": "accuracy", "test_score": scores, "edge_flips": budget, "statistics": statistics}
    fields |= {"budget": budget, "threat": {"victim": "weights"}, "attack_details": {"warnings": doubts}} | (
        record or {}
    )
    kind = {"kind": "search", "attacker": "auto"} if budget else {"kind": "clean"}
    step = Step(**kind | step, threat="evasion")
    return Trial(Path(f"{model}{budget}"), Record(**fields), step, beats_guessing=beats_guessing)


def verdict_of(*trials, min_edits=None, attackers=("auto",), **more):
    nothing = np.zeros((0, 2))
    threats = {"evasion": list(attackers)}
    audit = AuditFile("gcn", "edge_free", 5, min_edits, [], [], [], nothing, nothing, nothing, threats=threats, **more)
    return Verdict.of(Results(audit, list(trials)))


def test_the_edits_are_those_of_a_job_and_never_interpolated():
    verdict = verdict_of(job(0, 0.8), job(10, 0.79), job(20, 0.76), job(40, 0.72))
    assert (verdict.status, verdict.edits, verdict.interval) == ("measured", 40, (20, 40))
    assert (
        verdict.sentences[0]
        == "40 edits were found to cost 5 points of accuracy, by evasion (edges change after training)."
    )


def test_a_loss_of_exactly_the_points_counts():
    assert verdict_of(job(0, 0.85), job(10, 0.8)).edits == 10


def test_the_curve_is_the_envelope_over_smaller_budgets():
    verdict = verdict_of(job(0, 0.8), job(5, 0.81), job(50, 0.338), job(100, 0.399))
    assert verdict.threats["evasion"]["curve"] == [[0, 0.8], [5, 0.8], [50, 0.338], [100, 0.338]]


@pytest.mark.parametrize(
    ("attacks", "status"),
    [
        # A line from zero to this run crosses 5 points at 115 edits, which shows nothing about 100.
        ([job(230, 0.7)], "undecided"),
        ([job(230, 0.7), job(50, 0.79)], "undecided"),
        ([job(230, 0.7), job(100, 0.76)], "pass"),
        ([job(230, 0.7), job(100, 0.76), job(88, 0.75, kind="trimmed")], "fail"),
        ([job(100, 0.75)], "undecided"),
        ([job(100, 0.75), job(99, 0.76)], "pass"),
        ([job(100, 0.76, doubts=["its scores are random"])], "undecided"),
        ([job(100, 0.8), job(200, record={"status": "failed", "reason": "out of memory"})], "undecided"),
        ([job(100, record={"status": "not_applicable", "reason": "directed"})], "undecided"),
        ([job(50, 0.7), job(100, record={"status": "failed", "reason": "out of memory"})], "fail"),
    ],
)
def test_a_pass_needs_a_sound_run_at_the_threshold(attacks, status):
    verdict = verdict_of(job(0, 0.8), *attacks, min_edits=100)
    assert verdict.status == status
    assert (verdict.threshold_missed is None) == (status == "pass")
    assert (verdict.reason is not None) == (status == "undecided")


def test_runs_that_scatter_around_the_points_give_no_pass():
    clean = job(0, 0.7, 0.8, 0.9)
    assert verdict_of(clean, job(100, 0.66, 0.76, 0.86), min_edits=100).status == "pass"
    assert "too close" in verdict_of(clean, job(100, 0.69, 0.76, 0.83), min_edits=100).reason


def test_every_attacker_must_have_run_and_the_audit_have_ended():
    jobs = job(0, 0.8), job(100, 0.79)
    assert "peega has no run" in verdict_of(*jobs, min_edits=100, attackers=["auto", "peega"]).reason
    assert verdict_of(*jobs, min_edits=100, finished=False).reason == "the audit was interrupted"


def test_a_metric_that_misses_the_loss_of_the_hidden_class_gives_no_pass():
    hiding = {"hidden_class": "fraud"}
    jobs = [job(0, 0.99, record=hiding), job(200, 0.96, recall=0.0, record=hiding)]
    for larger in ([], [job(900, 0.9, recall=0.0, record=hiding)]):
        verdict = verdict_of(*jobs, *larger, min_edits=200)
        assert verdict.status == "undecided" and "misses most of the class fraud" in verdict.reason


def test_one_run_claims_nothing_about_noise_and_every_other_threat_is_named():
    verdict = verdict_of(job(0, 0.8), job(20, 0.78), job(40, 0.7))
    assert "noise" not in " ".join(verdict.sentences) and verdict.sentences[-2].startswith("Not tested")
    for threat in ("injection", "poisoning", "shift", "label_flip"):
        assert threat.replace("_", " ") in verdict.sentences[-2] and list(verdict.threats[threat]) == ["reason"]


@pytest.mark.parametrize(
    ("defense", "objection"),
    [
        ([job(0, 0.77, model="rung"), job(40, 0.72, model="rung")], None),
        ([job(0, 0.77, model="rung"), job(40, 0.61, model="rung")], "not clearly better"),
        ([job(0, 0.77, model="rung"), job(40, 0.55, model="rung")], "no better in its worst"),
        ([job(0, 0.77, model="rung"), job(20, 0.76, model="rung")], "not attacked as hard"),
        ([job(0, 0.77, model="rung"), job(40, 0.76, model="rung", attacker="random")], "not attacked as hard"),
        ([job(0, 0.77, model="rung"), job(40, 0.76, model="rung", doubts=["it is odd"])], "may flatter it"),
        ([job(0, 0.77, model="rung"), job(40, model="rung", record={"status": "failed"})], "gave no result"),
        ([job(0, 0.93, model="rung", beats_guessing=False), job(40, 0.93, model="rung")], "no better than guessing"),
    ],
)
def test_a_defense_must_be_better_under_the_same_attack(defense, objection):
    verdict = verdict_of(job(0, 0.8), job(40, 0.6), *defense)
    text = " ".join(verdict.sentences)
    if objection is None:
        expected = {"name": "rung", "clean": 0.77, "price": pytest.approx(0.03), "worst": 0.72, "budget": 40}
        assert verdict.recommendation == expected | {"objection": None}
        assert "it keeps 72.0% accuracy" in text and "which is 3.0 points worse" in text
    else:
        assert verdict.recommendation is None and objection in verdict.defenses["rung"]["objection"]
        assert "None of the defenses that were tried helps (rung)" in text


@pytest.mark.parametrize("metric", ["accuracy", "balanced_accuracy", "recall"])
def test_a_lead_on_a_few_nodes_of_a_rare_class_is_not_clear(metric):
    sizes = {"test_nodes": 2000, "class_names": ["fraud", "ok"], "test_class_sizes": [20, 1980]}
    record = {"metric": metric, "statistics": sizes | {"majority_accuracy": 0.5}}
    scores = {("gcn", 0): 0.8, ("gcn", 40): 0.6, ("rung", 0): 0.8, ("rung", 40): 0.7}
    jobs = (job(budget, score, model=model, record=record) for (model, budget), score in scores.items())
    assert (verdict_of(*jobs).recommendation is not None) == (metric == "accuracy")


def test_the_page_without_ids_quotes_no_failed_job(tmp_path):
    failed = job(100, record={"status": "failed", "reason": "there is no node 'acct-7'"})
    nothing = np.zeros((0, 2))
    AuditFile("gcn", "edge_free", 5, None, [], [], [], nothing, nothing, nothing).save(tmp_path)
    write_audit_report(tmp_path, [Row(failed.folder, failed.record)], tmp_path)
    assert "acct-7" in (tmp_path / "report.html").read_text()
    assert "acct-7" not in (tmp_path / "report_without_ids.html").read_text()


def test_the_best_of_several_defenses_is_recommended():
    defenses = [
        job(budget, score, model=name) for name, score in (("rung", 0.7), ("grand", 0.75)) for budget in (0, 40)
    ]
    verdict = verdict_of(job(0, 0.8), job(40, 0.6), *defenses)
    assert verdict.recommendation["name"] == "grand" and "grand is at least" in verdict.defenses["rung"]["objection"]


@pytest.mark.parametrize("needed", [1, 7, 60, 115, 333, 4000])
@pytest.mark.parametrize("power", [0.6, 1, 1.3])
@pytest.mark.parametrize(("refinements", "slack"), [(2, 2), (6, 1.2)])
def test_the_search_closes_in_on_the_budget(needed, power, refinements, slack):
    budgets, attacks = Budgets((), first=600, top=5000, refinements=refinements), []

    def finding():
        return Finding("evasion", job(0, 0.9), attacks, 5)

    def attack(budget):
        attacks.append(job(budget, 0.9 - min(0.9, 0.05 * (budget / needed) ** power)))

    while budget := budgets.larger(finding()):
        attack(budget)
    before = len(attacks)
    while budget := budgets.smaller(finding(), len(attacks) - before):
        attack(budget)
    assert finding().withstood < needed <= finding().cheapest.edits <= slack * needed
