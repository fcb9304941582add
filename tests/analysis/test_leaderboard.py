import pytest

from graphsiege.analysis.leaderboard import rauc
from tests.analysis.records import job, no_result, record, runs, tables_of, texts

RATES = (0.05, 0.1, 0.15)


def curve(defender, clean, *scores, **more):
    return [job("auto", defender, score, clean, rate=rate, **more) for rate, score in zip(RATES, scores, strict=False)]


def leaderboard(*jobs, baseline="edge_free"):
    (table,) = tables_of(*jobs, kind="leaderboard", baseline=baseline)
    return table


def column(table, name):
    return {defender: text for (defender, heading), text in texts(table).items() if heading == name}


def test_rank_mean_margin_and_rauc_by_hand():
    table = leaderboard(
        *curve("mlp", 60, 60, 60, 60),
        *curve("edge_free", 70, 70, 70, 70),
        *curve("gcn", 90, 80, 70, 66),
        *curve("svd", 80, 40, 50, 30),
    )
    assert list(column(table, "rank").items()) == [("gcn", "1"), ("edge_free", "2"), ("mlp", "3"), ("svd", "4")]
    # gcn: (85 + 75 + 68) / 3. svd keeps its 40 at 0.1: (60 + 40 + 35) / 3.
    assert list(column(table, "mean worst case").values()) == ["76.00", "70.00", "60.00", "45.00"]
    assert list(column(table, "margin over edge_free").values()) == ["+6.00", "+0.00", "-10.00", "-25.00"]
    # svd is above the MLP in a triangle 20 high and 0.025 wide, out of 40 by 0.15.
    assert list(column(table, "RAUC").values()) == ["0.400", "0.250", "0.000", "0.042"]


def test_rauc_stops_at_the_published_rate():
    assert rauc([0, 0.3], [100, 40], 60) == pytest.approx((40 + 10) / 2 / 40)


def test_there_is_no_rauc_below_its_rate_or_without_the_mlp():
    assert "RAUC" not in leaderboard(*curve("mlp", 60, 60, 60), *curve("gcn", 90, 80, 70)).columns
    assert "RAUC" not in leaderboard(*curve("gcn", 90, 80, 70, 60)).columns


def test_where_lower_is_better_the_lowest_leads():
    lower = {"metric": "error", "higher_is_better": False}
    table = leaderboard(*curve("gcn", 10, 40, 30, **lower), *curve("gat", 10, 20, 30, **lower))
    assert list(column(table, "mean worst case").items()) == [("gat", "20.00"), ("gcn", "32.50")]


@pytest.mark.parametrize("instead", [[], [no_result("auto", "gat", "failed")], [job("random", "gat", 88, 90)]])
def test_a_defender_that_missed_auto_at_one_rate_is_shown_but_not_ranked(instead):
    table = leaderboard(*curve("gat", 90, 89), *instead, *curve("gcn", 80, 60, 50))
    assert list(column(table, "rank").items()) == [("gcn", "1"), ("gat", "not ranked")]
    assert texts(table)["gat", "worst at 0.05"] == "89.00 ± 1.00 (auto)"
    assert texts(table)["gat", "mean worst case"] == "-" and not any(cell.bold for cell in table.body["gat"])


def test_other_attackers_count_and_escaping_them_earns_no_rank():
    jobs = [*curve("gcn", 80, 70, 60), *curve("gat", 80, 65, 55), *curve("gnat", 80, 78, 76)]
    table = leaderboard(*jobs, job("peega", "gcn", 20, 80))
    assert texts(table)["gcn", "mean worst case"] == "60.00"
    # gnat is ahead of gcn under auto alone. gat is ahead only because it never met peega.
    assert column(table, "rank") == {"gnat": "1", "gcn": "2", "gat": "not ranked"}
    assert texts(table)["gnat", "worst at 0.1"] == "76.00 ± 1.00 (auto; did not meet peega (rate=0.1))"


def test_records_that_never_met_auto_are_shown_unranked():
    scores = {("none", "gcn"): 83, ("peega", "gcn"): 70, ("none", "mlp"): 62, ("peega", "mlp"): 61}
    table = leaderboard(*(record(*names, runs(score)) for names, score in scores.items()), baseline="mlp")
    assert column(table, "rank") == {"gcn": "not ranked", "mlp": "not ranked"}
    assert column(table, "worst at 0.1") == {"gcn": "70.00 ± 1.00 (peega)", "mlp": "61.00 ± 1.00 (peega)"}
