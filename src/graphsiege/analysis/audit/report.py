"""From an audit's folder to `verdict.json`, its tables and figures, and its two pages."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from graphsiege.analysis.audit.curves import draw_curves
from graphsiege.analysis.audit.fragile import FragileNode, fragile_nodes
from graphsiege.analysis.audit.results import Results
from graphsiege.analysis.audit.threats import THREATS
from graphsiege.analysis.audit.trials import trials_of
from graphsiege.analysis.audit.verdict import VERDICT_FILE, Verdict
from graphsiege.analysis.audit.wording import CAVEAT, Wording, counted, percent
from graphsiege.analysis.cells import Cell
from graphsiege.analysis.figures import Drawing
from graphsiege.analysis.pages import render_page
from graphsiege.analysis.rows import Row
from graphsiege.analysis.table_files import write_table
from graphsiege.analysis.tables import Table
from graphsiege.store.atomic import write_text
from graphsiege.store.audit_file import AuditFile

PAGE, PAGE_WITHOUT_IDS = "report.html", "report_without_ids.html"


def write_audit_report(source: Path, rows: list[Row], folder: Path) -> tuple[Verdict, list[Table], list[Drawing]]:
    """`rows` are the jobs of the audit in `source`. It writes into `folder`."""
    audit = AuditFile.load(source)
    results = Results(audit, trials_of(rows, audit))
    verdict, wording, fragile = Verdict.of(results), Wording(results), fragile_nodes(results)
    write_text(folder / VERDICT_FILE, json.dumps(verdict.to_json(), indent=1) + "\n")
    recall, defenses = _recall_table(results), _defense_table(results, wording.metric)
    tables = [recall, defenses, _fragile_table(fragile)]
    for table in tables:
        write_table(table, folder / "tables")
    figures = draw_curves(results, wording.metric, folder / "figures")
    parts = {"fragile": fragile, "figures": figures, "recall": recall, "defenses": defenses}
    write_text(folder / PAGE, _page(results, parts, with_ids=True))
    write_text(folder / PAGE_WITHOUT_IDS, _page(_without_reasons(results), parts, with_ids=False))
    return verdict, tables, figures


def _page(results: Results, parts: dict[str, Any], *, with_ids: bool) -> str:
    own = {"results": results, "wording": Wording(results), "with_ids": with_ids}
    constants = {"threats": THREATS, "caveat": CAVEAT, "page_without_ids": PAGE_WITHOUT_IDS}
    return render_page("audit/page.html.j2", parts | own | constants, percent=percent, counted=counted)


def _without_reasons(results: Results) -> Results:
    """The message of a failed job may name a node, and the verdict quotes it."""
    withheld = {"reason": f"see {PAGE}"}
    trials = [replace(trial, record=trial.record.model_copy(update=withheld)) for trial in results.trials]
    return Results(results.audit, trials)


def _table(name: str, title: str, header: list[str], lines: dict[str, list[str]], remark: str = "") -> Table:
    body = {label: [Cell.words(text) for text in texts] for label, texts in lines.items()}
    return Table(name, title, header[0], header[1:], body, remark)


def _recall_table(results: Results) -> Table:
    columns = {"clean": results.clean} if results.clean else {}
    columns |= {f"worst {finding.threat}": finding.worst() for finding in results.findings}
    lines = {}
    for name in results.audit.class_names if columns else []:
        recalls = (trial.recall(name) for trial in columns.values())
        lines[name] = ["no test nodes" if recall is None else percent(recall) for recall in recalls]
    return _table("recall", f"The recall of each class by {results.audit.model}", ["class", *columns], lines)


def _defense_table(results: Results, metric: str) -> Table:
    lines = {}
    if results.findings and results.clean:
        worst = min((finding.worst(results.compared_at) for finding in results.findings), key=lambda t: t.merit)
        lines[results.audit.model] = [percent(results.clean.score), percent(worst.score), "the audited model"]
    for remedy in results.remedies:
        outcome = (results.objection_to(remedy) or "recommended") if results.cheapest else "not needed"
        attacked = any(finding.done for finding in remedy.findings)
        lines[remedy.name] = [percent(remedy.clean.score), percent(remedy.worst.score) if attacked else "", outcome]
    header = ["model", "clean", f"worst case at {results.compared_at:,}", "outcome"]
    remark = f"In {metric}. A defense meets no further attack once it is out, so its worst case may be lower."
    return _table("defenses", "The defenses", header, lines, remark)


def _fragile_table(fragile: list[FragileNode]) -> Table:
    lines = {
        node.name: [node.prediction, str(node.neighbours), "; ".join(node.edits), node.trial.number] for node in fragile
    }
    return _table("fragile_nodes", "The most fragile nodes", ["node", "class", "neighbours", "edits", "job"], lines)
