import csv
import json

from graphsiege.cli import report
from tests.helpers import ROOT, command


def test_an_audit_of_format_version_1_opens_whole(tmp_path):
    outcome = command(ROOT / "tests/fixtures/version_1/audit", "-o", tmp_path, entry=report.main)
    assert (outcome.code, outcome.err) == (0, "")
    verdict = json.loads((tmp_path / "verdict.json").read_text())
    # Job 4 takes accuracy from 89.5 to 82.9 with 64 random edits, and neither attacker does that with 16.
    assert (verdict["status"], verdict["edits"], verdict["interval"]) == ("pass", 64, [16, 64])
    assert list(verdict["defenses"]) == ["gnat", "gnat_plus", "mlp"] and verdict["recommendation"] is None
    with (tmp_path / "tables/fragile_nodes.csv").open() as file:
        fragile = {row["node"] for row in csv.DictReader(file)}
    page = (tmp_path / "report.html").read_text()
    assert fragile and all(node.startswith("acct-") and node in page for node in fragile)
    assert "acct-" not in (tmp_path / "report_without_ids.html").read_text()
