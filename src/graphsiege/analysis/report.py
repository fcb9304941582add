"""From the records in some folders to tables, figures, `summary.csv` and `report.html`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from graphsiege.analysis.audit.report import write_audit_report
from graphsiege.analysis.audit.verdict import Verdict
from graphsiege.analysis.figures import Drawing, draw
from graphsiege.analysis.grid import grid_table
from graphsiege.analysis.leaderboard import leaderboard_table
from graphsiege.analysis.notes import remarks
from graphsiege.analysis.pages import render_page
from graphsiege.analysis.panels import Panel, panels
from graphsiege.analysis.rows import Row
from graphsiege.analysis.specs import FigureSpec, TableSpec
from graphsiege.analysis.summary import write_summary
from graphsiege.analysis.table_files import table_text, write_table
from graphsiege.analysis.tables import Table
from graphsiege.analysis.threats import threat_table
from graphsiege.analysis.unfinished import with_unfinished_placed
from graphsiege.analysis.values import higher_is_better, is_shown_with_clean, value_name, with_metric
from graphsiege.analysis.worst_case import rate_of
from graphsiege.store.atomic import write_text
from graphsiege.store.audit_file import AUDIT_FILE
from graphsiege.store.manifest import load_jobs

BUILDERS = {"grid": grid_table, "leaderboard": leaderboard_table, "threats": threat_table}
AXES = {"leaderboard": ["attacker", "defender"], "threats": ["attacker", "mode", "targets"]}
DEFAULT_FIGURES = [
    FigureSpec(),
    FigureSpec(name="worst_case", title="{Metric} in the worst case up to each rate", kind="worst_case"),
]


@dataclass(frozen=True)
class Report:
    title: str
    rows: list[Row]
    tables: list[Table]
    figures: list[Drawing]
    verdict: Verdict | None = None

    def console_text(self) -> str:
        if self.verdict:
            return self.verdict.console_text()
        if not any(row.status != "failed" for row in self.rows):
            return ""
        return "\n\n".join(map(table_text, self.tables)) + "\n\n"


def _file_name(name: str, taken: Counter[str]) -> str:
    name = re.sub(r"[^\w-]+", "_", name, flags=re.ASCII)
    taken[name] += 1
    return name if taken[name] == 1 else f"{name}_{taken[name]}"


def build_tables(specs: list[TableSpec], rows: list[Row]) -> Iterator[Table]:
    """One table for each spec and panel, so that no table mixes data sets, metrics, modes, goals or constraints."""
    taken: Counter[str] = Counter()
    for spec in specs:
        for panel in panels(spec, rows, AXES.get(spec.kind, [*spec.rows, *spec.columns])):
            table = BUILDERS[spec.kind](spec, panel.rows, panel.labels)
            metric = value_name(panel.rows, spec.values[0])
            yield replace(
                table,
                name=_file_name(spec.name.replace("{metric}", metric), taken),
                title=_title(spec, panel, metric),
                remark=" ".join([table.remark, *_remarks(panel, spec.values[0])]).strip(),
            )


def _title(spec: TableSpec, panel: Panel, metric: str) -> str:
    title = with_metric(spec.title, metric)
    parts = [panel.title(named=metric if title != spec.title else None)]
    rates = {row.fields["rate"] for row in panel.rows if not row.is_clean} - {None}
    if len(rates) == 1:
        parts.append(f"rate {rates.pop():.4g}")
    return f"{title}: {', '.join(filter(None, parts))}".removesuffix(": ")


def _remarks(panel: Panel, value: str) -> list[str]:
    done = [row for row in panel.rows if row.values(value)]
    sentences = []
    if lower := sorted({row.record.metric for row in done if not higher_is_better(row, value)}):
        sentences.append(f"Lower is better in {', '.join(lower)}.")
    if done and is_shown_with_clean(done[0], value) and not any(row.is_clean for row in done):
        sentences.append("These records hold no clean figure; a job with attacker=none adds it.")
    return sentences + remarks(panel.rows, panel.labels)


def _specs(rows: list[Row], kind: str) -> list[dict[str, Any]]:
    """What the experiments behind the rows ask for. Of two with one name, the later counts."""
    listed = (spec for row in rows for spec in row.record.config.get("experiment", {}).get(kind, []))
    return list({spec.get("name"): spec for spec in listed}.values())


def _page(report: Report) -> str:
    done = [row.record for row in report.rows if row.status == "ok"]
    versions: dict[str, dict[str, None]] = {}
    for name, value in (item for record in done for item in record.versions.items()):
        versions.setdefault(name, {})[str(value)[:20]] = None
    parts = {
        "report": report,
        "counts": Counter(row.status for row in report.rows),
        "problems": [row for row in report.rows if row.status != "ok"],
        "tuned": [record for record in done if record.tuning],
        "notes": dict.fromkeys((r.dataset, note) for r in done for note in r.statistics.get("data_notes", [])),
        "versions": versions,
    }
    return render_page("report.html.j2", parts)


def write_report(sources: Sequence[Path], folder: Path) -> Report:
    """Reads every job under `sources` and writes into `folder`."""
    rows = with_unfinished_placed([Row(*job) for source in sources for job in load_jobs(source)])
    write_summary(folder / "summary.csv", rows)
    if len(sources) == 1 and (sources[0] / AUDIT_FILE).exists():
        verdict, tables, figures = write_audit_report(sources[0], rows, folder)
        return Report("Audit", rows, tables, figures, verdict)
    # Sweeps run the highest rate first. Readers expect the clean graph, and then each attacker's rates rising.
    attackers = list(dict.fromkeys(row.fields["attacker"] for row in rows))
    shown = sorted(rows, key=lambda row: (not row.is_clean, attackers.index(row.fields["attacker"]), rate_of(row)))
    titles = dict.fromkeys(row.record.config.get("experiment", {}).get("title", "Results") for row in rows)
    table_specs = [TableSpec(**spec) for spec in _specs(rows, "tables")] or [TableSpec()]
    figure_specs = [FigureSpec(**spec) for spec in _specs(rows, "figures")]
    if not figure_specs and len({row.fields["rate"] for row in rows if not row.is_clean} - {None}) > 1:
        figure_specs = DEFAULT_FIGURES

    tables = list(build_tables(table_specs, shown))
    for table in tables:
        write_table(table, folder / "tables")
    taken: Counter[str] = Counter()
    drawings = (
        draw(spec.replace(name=_file_name(spec.name, taken)), shown, folder / "figures") for spec in figure_specs
    )
    figures = [drawing for drawing in drawings if drawing]
    report = Report("; ".join(titles), rows, tables, figures)
    write_text(folder / "report.html", _page(report))
    return report
