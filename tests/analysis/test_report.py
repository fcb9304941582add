import csv
import os
import shutil
import subprocess

import pytest

from graphsiege.analysis.report import write_report
from graphsiege.store.manifest import save_manifest
from tests.analysis.records import record, report_of, texts

HOSTILE = "<script>document.title='run'</script> =1+1 $x_%&#{\\input}|[a](b)"


def test_cells_show_spread_paper_worst_case_and_only_real_winners(tmp_path):
    (table,) = report_of(
        tmp_path,
        record(),
        record(defender="gnat", accuracy=(0.80, 0.81, 0.82)),
        record("pgd", accuracy=(0.60, 0.65, 0.70)),
        record("pgd", "gnat", (0.62, 0.67, 0.72)),
        record("pgd", "gat", (), status="failed", reason="why"),
        record("none", "gat", (), status="not_applicable", reason="why"),
    ).tables
    cells = texts(table)
    assert (cells["peega", "gcn"], cells["peega", "gnat"]) == ("71.00 ± 1.00 [75.31]", "*81.00 ± 1.00 [83.12]")
    assert (cells["pgd", "gat"], cells["clean", "gat"], cells["peega", "gat"]) == ("failed", "n/a", "-")
    assert cells["worst case at 0.1", "gnat"] == "67.00 ± 5.00 (pgd)"
    assert "n=3; varied: 3 initialisations" in table.caption and "0 of 4 cells" in table.caption
    lines = csv.DictReader((tmp_path / "tables/accuracy.csv").open())
    line = next(line for line in lines if (line["attacker"], line["column"]) == ("peega", "gcn"))
    assert (float(line["mean"]), line["n"], line["paper"]) == (pytest.approx(71), "3", "75.31")


def test_unlike_jobs_are_never_pooled_and_repeats_are(tmp_path):
    def with_config(**config):
        return record(config={"attacker": {"lam": 0.02}, "constraints": {"add_only": False}, "split_seed": 1} | config)

    report = report_of(
        tmp_path,
        with_config(),
        with_config(),
        with_config(split_seed=2),
        with_config(attacker={"lam": 0.03}),
        with_config(constraints={"add_only": True}),
        with_config().model_copy(update={"mode": "evasion"}),
        with_config().model_copy(update={"targets": "40 targets", "statistics": {"target_accuracy": [0.1]}}),
    )
    plain, constrained, evasion, targeted = report.tables
    assert [len(plain.body[f"peega (lam={lam})"][0].values) for lam in (0.02, 0.03)] == [6, 3]
    assert "2 splits, 3 initialisations" in plain.caption
    assert "add_only=True" in constrained.title and "evasion" in evasion.title and "40 targets" in targeted.title
    assert list(texts(targeted).values()) == ["10.00"]


def test_a_planned_job_without_a_record_shows_until_another_sweep_supplies_it(tmp_path):
    record().save(tmp_path / "a/0")
    record("stale").save(tmp_path / "a/7")
    save_manifest(
        tmp_path / "a", [(type(tmp_path)(name), record(defender=d)) for name, d in (("0", "gcn"), ("1", "gat"))]
    )
    assert texts(write_report([tmp_path / "a"], tmp_path).tables[0]) == {
        ("peega", "gcn"): "71.00 ± 1.00 [75.31]",
        ("peega", "gat"): "not run [77.79]",
    }
    record(defender="gat").save(tmp_path / "b")
    assert texts(write_report([tmp_path / "b", tmp_path / "a"], tmp_path).tables[0])["peega", "gat"].startswith("71.00")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    report_of(folder, *(record(HOSTILE, "=cmd", rate=rate, dataset=HOSTILE, generated=True) for rate in (0.05, 0.1)))
    return folder


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_users_text_stays_text_in_files(hostile):
    assert "<script>" not in (hostile / "report.html").read_text() + (hostile / "tables/accuracy.md").read_text()
    assert next(csv.DictReader((hostile / "summary.csv").open()))["defender"] == "'=cmd"
    assert (hostile / "figures/rates.pdf").read_bytes().startswith(b"%PDF")


@needs("pdflatex")
def test_latex_compiles(hostile):
    packages = r"\documentclass{article}\usepackage{booktabs,graphicx}"
    (hostile / "main.tex").write_text(packages + r"\begin{document}\input{tables/accuracy}\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "main"], cwd=hostile, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout[-1000:]


@needs("chromium")
def test_the_page_in_a_browser(hostile, tmp_path):
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, "--dump-dom", (hostile / "report.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, check=True, timeout=90).stdout
    assert "<title>Results · graphsiege</title>" in page and "&lt;script&gt;" in page and "generated" in page
    assert (
        page.count("<td") == 4
        and 'src="data:image/png' in page
        and "http" not in page.replace("http-equiv", "").split("base64")[0]
    )
