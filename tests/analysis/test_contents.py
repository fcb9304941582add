import csv
from pathlib import Path

import pytest

from graphsiege.analysis.console import job_summary
from graphsiege.analysis.report import write_report
from graphsiege.store.manifest import save_manifest
from tests.analysis.records import job, no_result, record, report_of, runs, tables_of, texts

RELEASED = Path(__file__).parents[1] / "fixtures/version_1"


def test_the_metric_drives_table_figure_summary_and_page(tmp_path):
    jobs = [job("pgd", "gcn", score, metric="roc_auc", rate=rate) for score, rate in ((70, 0.05), (60, 0.1))]
    report = report_of(tmp_path, *jobs)
    (table,) = report.tables
    assert (table.name, table.title) == ("roc_auc", "ROC AUC (%): graph, poisoning")
    assert texts(table)["pgd (rate=0.1)", "gcn"] == "60.00 ± 1.00"
    assert [figure.title.startswith("ROC AUC") for figure in report.figures] == [True, True]
    assert "ccuracy" not in (tmp_path / "report.html").read_text()
    line = next(csv.DictReader((tmp_path / "summary.csv").open()))
    means = [float(line[f"{name}_mean"]) for name in ("test_score", "clean_score", "test_accuracy")]
    assert line["metric"] == "roc_auc" and means == pytest.approx([0.7, 0.85, 0.9])


def test_a_spec_that_asks_for_accuracy_gets_accuracy():
    each = job("pgd", "gcn", 60, metric="recall", statistics={"clean_accuracy": runs(95)})
    (table,) = tables_of(each, values=["accuracy"])
    assert texts(table) == {("clean", "gcn"): "95.00 ± 1.00", ("pgd", "gcn"): "90.00 ± 1.00"}
    assert table.title == "Accuracy (%): graph, poisoning, metric=recall, rate 0.1"


def test_where_lower_is_better_the_worst_case_is_the_highest():
    errors = {("pgd", "gcn"): 40, ("dice", "gcn"): 20, ("pgd", "gat"): 25, ("dice", "gat"): 30}
    lower = {"clean": 10, "metric": "error", "higher_is_better": False}
    (table,) = tables_of(*(job(*names, error, **lower) for names, error in errors.items()))
    cells = texts(table)
    assert cells["worst case at 0.1", "gcn"] == "40.00 ± 1.00 (pgd)"
    assert cells["worst case at 0.1", "gat"] == "*30.00 ± 1.00 (dice)"
    assert "Lower is better" in table.caption


@pytest.mark.parametrize(
    ("difference", "words"),
    [
        ({"metric": "macro_f1"}, "Macro-F1"),
        ({"hidden_class": "spam"}, "hiding spam"),
        ({"inductive": True}, "inductive"),
    ],
)
def test_other_metrics_goals_and_inductive_settings_get_other_tables(difference, words):
    plain, other = tables_of(job("pgd", "gcn", 60), job("pgd", "gcn", 70, **difference))
    assert words in other.title and words not in plain.title
    assert [texts(table)["pgd", "gcn"] for table in (plain, other)] == ["60.00 ± 1.00", "70.00 ± 1.00"]


@pytest.mark.parametrize("difference", [{"metric": "macro_f1"}, {"hidden_class": "1"}, {"inductive": True}])
def test_the_papers_figure_stands_only_beside_its_own_setting(difference):
    same, other = tables_of(
        job("peega", "gcn", 70, dataset="cora"), job("peega", "gcn", 70, dataset="cora", **difference)
    )
    assert (same.body["peega"][0].paper, other.body["peega"][0].paper) == (75.31, None)


def test_a_job_that_never_ran_shows_in_the_table_of_its_rivals(tmp_path):
    config = {"mode": None, "inductive": True, "metric": {"_target_": "AutoMetric"}}
    done = job("rwcs", "gcn", 60, metric="balanced_accuracy", mode="evasion", inductive=True, config=config)
    done.save(tmp_path / "0")
    save_manifest(tmp_path, [(Path("0"), done), (None, no_result("rwcs", "gat", "failed", rate=None, config=config))])
    (table,) = write_report([tmp_path], tmp_path).tables
    assert texts(table)["rwcs", "gat"] == "not run"


@pytest.mark.parametrize(
    ("layout", "clean", "attacked"),
    [
        ({}, ("clean", "gcn"), ("pgd", "gcn")),
        ({"rows": ["defender"], "columns": ["dataset"]}, ("gcn", "graph, clean"), ("gcn", "graph")),
        ({"rows": ["dataset"]}, ("graph, clean", "gcn"), ("graph", "gcn")),
        ({"rows": ["defender"], "columns": []}, ("gcn", "accuracy, clean"), ("gcn", "accuracy")),
        ({"rows": ["rate"]}, ("clean", "gcn"), ("rate=0.1", "gcn")),
        ({"where": {"attacker": "pgd"}}, ("clean", "gcn"), ("pgd", "gcn")),
    ],
)
@pytest.mark.parametrize("with_clean_job", [False, True])
def test_every_layout_has_the_clean_figure_beside_the_attacked_one(layout, clean, attacked, with_clean_job):
    jobs = [job("pgd", "gcn", 60, mode="evasion", config={"attack_seed": 0})]
    if with_clean_job:
        jobs.append(job("none", "gcn", 85, mode="poisoning"))
    (table,) = tables_of(*jobs, **layout)
    assert texts(table) == {clean: "85.00 ± 1.00", attacked: "60.00 ± 1.00"}


def test_a_table_says_if_its_records_hold_no_clean_figure():
    assert "no clean figure" in tables_of(record())[0].caption


def test_captions_say_who_used_which_labels_and_what_was_flagged():
    flagged = {"threat": {"labels": "targets"}, "attack_details": {"warnings": ["its scores are random"]}}
    (table,) = tables_of(
        job("auto", "gcn", 60, **flagged),
        job("pgd", "greedy", 70, threat={"labels": "train"}, learns_from_validation=True),
    )
    assert "aimed at: auto." in table.caption and "in-sample: greedy." in table.caption
    assert "Flagged by auto on gcn: its scores are random." in table.caption
    assert texts(table)["auto", "gcn"] == "60.00 ± 1.00 (flagged)"


def test_only_shares_are_shown_in_percent():
    each = record(statistics={"homophily": 0.5, "learning_rate": 0.5})
    assert list(texts(tables_of(each, columns=[], values=["homophily", "learning_rate"])[0]).values()) == [
        "50.00",
        "0.50",
    ]


def test_a_jobs_summary_has_its_metric_the_clean_figures_and_the_remarks():
    statistics = {"success_rate": [0.6], "clean_target_accuracy": [0.9], "target_margins": [-0.25]}
    more = {"targets": "10 targets", "statistics": statistics, "threat": {"labels": "all"}}
    spent = {"edge_flips": 4, "feature_flips": 0, "new_nodes": 2, "budget": 4}
    assert job_summary(job("inject", "gcn", 60, metric="roc_auc", inductive=True, **more, **spent)).splitlines() == [
        "graph, inject at rate 0.1, gcn, poisoning, inductive",
        "flips: 4 edges, 0 features and 2 new nodes, of a budget of 4",
        "test ROC AUC: 60.00% ± 1.00 over 3 initialisations (clean: 85.00% ± 1.00)",
        "10 targets: 60.00% misclassified (clean: 10.00%), mean margin -0.25",
        "Knew the labels of the nodes that it aimed at: inject.",
    ]


def test_a_stored_sweep_of_version_1_gets_the_same_care(tmp_path):
    poisoning, evasion = write_report([RELEASED / "sweep"], tmp_path).tables
    assert texts(evasion)["rwcs", "gnat_plus"] == "64.47 ± 1.86"
    for defender in ("gcn", "gnat_plus"):
        assert texts(evasion)["clean", defender] == texts(poisoning)["clean", defender] != "-"
    assert "in-sample: gnat_plus." in evasion.caption and not evasion.body["rwcs"][1].can_be_tested
