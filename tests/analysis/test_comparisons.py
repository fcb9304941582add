import math
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.stats import ttest_ind

from graphsiege.analysis.cells import Cell, clearly_apart
from graphsiege.analysis.figures import Styles, _lines
from graphsiege.analysis.panels import panels
from graphsiege.analysis.report import write_report
from graphsiege.analysis.series import worst_case_series
from graphsiege.analysis.specs import FigureSpec
from graphsiege.store.manifest import save_manifest
from tests.analysis.records import job, no_result, record, rows_of, tables_of, texts


def bold(table):
    return {place for place, text in texts(table).items() if text.startswith("*")}


@pytest.mark.parametrize("escape", ["not_applicable", "failed", "missing", "unplanned"])
def test_escaping_an_attack_wins_nothing(tmp_path, escape):
    records = [job("random", "gcn", 80), job("adaptive", "gcn", 50), job("random", "graphsage", 79)]
    if escape != "unplanned":
        records.append(no_result("adaptive", "graphsage", "failed" if escape == "missing" else escape))
    save_manifest(tmp_path, [(Path(str(number)), each) for number, each in enumerate(records)])
    for number, each in enumerate(records[:3] if escape == "missing" else records):
        each.save(tmp_path / str(number))
    (table,) = write_report([tmp_path], tmp_path).tables
    assert texts(table)["worst case at 0.1", "graphsage"] == "79.00 ± 1.00 (random; did not meet adaptive)"
    assert not bold(table)


def test_a_worst_case_names_an_attack_that_failed_for_everyone():
    (table,) = tables_of(job("random", "gcn", 80), no_result("adaptive", "gcn", "failed"))
    assert texts(table)["worst case at 0.1", "gcn"] == "80.00 ± 1.00 (random; did not meet adaptive)"


def test_a_defender_that_met_more_attacks_can_still_win():
    (table,) = tables_of(job("random", "gcn", 60), job("random", "gnat", 80), job("adaptive", "gnat", 70))
    assert ("worst case at 0.1", "gnat") in bold(table)


@pytest.mark.parametrize("key", ["split_seed", "attack_seed"])
@pytest.mark.parametrize("layout", [{}, {"rows": ["defender"], "columns": ["attacker"]}])
def test_escaping_a_repeat_wins_nothing(key, layout):
    jobs = [job("pgd", "gcn", score, config={key: seed}) for seed, score in enumerate((60, 61, 59))]
    jobs += [job("pgd", "gat", score, config={key: seed}) for seed, score in enumerate((80, 81, 79))]
    assert len(bold(tables_of(*jobs, **layout)[0])) == 1
    assert not bold(tables_of(*jobs[:-1], no_result("pgd", "gat", "failed", config={key: 2}), **layout)[0])


def test_the_worst_case_is_the_envelope_over_smaller_rates_and_the_clean_graph():
    jobs = [job("pgd", "gcn", 33.8, rate=0.05), job("pgd", "gcn", 39.9)]
    jobs += [job("pgd", "gat", 87, rate=0.05), job("pgd", "gat", 86)]
    cells = texts(tables_of(*jobs)[0])
    assert cells["worst case at 0.1", "gcn"] == "33.80 ± 1.00 (pgd at 0.05)"
    assert cells["worst case at 0.1", "gat"] == "*85.00 ± 1.00 (clean)"
    assert cells["pgd (rate=0.1)", "gcn"] == "39.90 ± 1.00"


def test_the_worst_case_is_chosen_on_each_split():
    scores = {("pgd", 1): 50, ("pgd", 2): 70, ("dice", 1): 72, ("dice", 2): 60}
    (table,) = tables_of(*(job(name, "gcn", score, config={"split_seed": n}) for (name, n), score in scores.items()))
    assert table.body["worst case at 0.1"][0].mean == pytest.approx(55)


def test_a_figure_draws_the_envelope_and_no_line_through_an_escape():
    jobs = [job("pgd", "gcn", 40, rate=0.05), job("pgd", "gcn", 45), job("dice", "gcn", 70)]
    jobs += [job("pgd", "gat", 60, rate=0.05), job("dice", "gat", 80)]
    spec, axes = FigureSpec(kind="worst_case"), Figure().add_subplot()
    (panel,) = panels(spec, rows_of(*jobs), ["rate", "attacker", "defender"])
    _lines(axes, worst_case_series(spec, panel.rows, panel.labels), Styles())
    gcn, gat = (list(series.lines[0].get_ydata()) for series in axes.containers)
    assert gcn == pytest.approx([85, 40, 40]) and gat == pytest.approx([85, 60, math.nan], nan_ok=True)
    (hollow,) = (line for line in axes.lines if line.get_fillstyle() == "none")
    assert hollow.get_xydata().tolist() == [[0.1, pytest.approx(60)]]


@pytest.mark.parametrize("seed", range(10))
def test_noise_is_judged_by_welchs_test(seed):
    random = np.random.default_rng(seed)
    first, second = random.normal(0, 1, 5).tolist(), random.normal(2, 2, 8).tolist()
    wanted = ttest_ind(first, second, equal_var=False).pvalue < 0.05
    assert clearly_apart(Cell(first, first), Cell(second, second)) == wanted


def test_runs_that_all_agree_differ_only_if_their_values_do():
    low, high = Cell([1, 1], [1, 1]), Cell([2, 2], [2, 2])
    assert clearly_apart(low, high) and not clearly_apart(low, low)


def test_one_run_proves_nothing():
    (table,) = tables_of(record(), record(defender="gat", accuracy=[0.99]))
    assert not bold(table) and "(n=1)" in texts(table)["peega", "gat"]


def test_runs_that_are_not_independent_are_one_sample():
    shared = {"independent_runs": False}
    (table,) = tables_of(job("pgd", "gcn", 60), job("pgd", "shared", 80, **shared))
    assert not bold(table) and "The runs of shared are not independent" in table.caption
    seeds = (job("pgd", "shared", 80 + seed, config={"model_seed": seed}, **shared) for seed in range(3))
    assert bold(tables_of(job("pgd", "gcn", 60), *seeds)[0]) == {("pgd", "shared")}


def test_a_seed_that_changed_nothing_is_no_new_evidence():
    pairs = (("gcn", 70), ("gat", 70.5))
    (table,) = tables_of(*(job("peega", *pair, config={"attack_seed": n}) for pair in pairs for n in range(5)))
    assert not bold(table) and "n=3; varied: 3 initialisations." in table.caption


def test_attack_seeds_do_not_hide_the_noise_of_the_initialisations():
    pairs = (("gcn", 70), ("gat", 70.5))
    jobs = (job("random", name, score + n / 100, config={"attack_seed": n}) for name, score in pairs for n in range(5))
    (table,) = tables_of(*jobs)
    assert not bold(table) and "n=15; varied: 5 attack seeds, 3 initialisations." in table.caption


def test_a_trained_model_is_the_same_under_every_model_seed():
    jobs = (record(accuracy=[0.7], trained=True, config={"model_seed": seed}) for seed in range(3))
    assert tables_of(*jobs)[0].body["peega"][0].values == [70]


def test_a_list_by_class_or_target_is_not_read_as_runs():
    statistics = {"class_names": ["a", "b", "c"], "recall": [0.2, None, 0.9], "target_margins": [-0.5, 0.1]}
    (table,) = tables_of(record(statistics=statistics), columns=[], values=["recall", "recall.c", "target_margins"])
    assert list(texts(table).values()) == ["55.00", "90.00", "-0.20"]


def test_different_targets_with_one_description_are_not_compared():
    def targeted(defender, nodes):
        statistics = {"target_nodes": nodes, "target_accuracy": [0.5], "clean_target_accuracy": [1.0]}
        return job("nettack", defender, 80, targets="2 targets", statistics=statistics)

    first, second = tables_of(targeted("gcn", [1, 2]), targeted("gat", [3, 4]))
    assert texts(first) == {("clean", "gcn"): "100.00", ("nettack", "gcn"): "50.00"} and "set 2" in second.title


def test_jobs_from_python_are_told_apart_by_their_changed_settings():
    (table,) = tables_of(record(), record(changed_settings={"defender.hidden": 64}))
    assert len(table.columns) == 2 and table.columns[1] == "gcn (hidden=64)"
