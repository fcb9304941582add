"""Results as plain text."""

import textwrap
from statistics import fmean, stdev

from graphsiege.analysis.tables import Table
from graphsiege.store.record import Record


def table_text(table: Table) -> str:
    rows = table.text_rows("*{}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in rows]
    return "\n".join([table.title, *lines, textwrap.fill(table.caption.replace("Bold:", "*:"), 110)])


def _percent(values: list[float]) -> str:
    return f"{100 * fmean(values):.2f}%" + (f" ± {100 * stdev(values):.2f}" if len(values) > 1 else "")


def job_summary(record: Record) -> str:
    generated = " (generated)" if record.generated else ""
    title = (
        f"{record.dataset}{generated}, {record.attacker} at rate {record.rate:.4g}, {record.defender}, {record.mode}"
    )
    if record.status != "ok":
        return f"{title}\nnot applicable: {record.reason}"
    found = record.statistics
    lines = [
        title,
        f"flips: {record.edge_flips} edges and {record.feature_flips} features, of a budget of {record.budget}",
        f"test accuracy: {_percent(record.test_accuracy)} over {len(record.test_accuracy)} initialisations",
    ]
    if record.targets:
        margin = fmean(found["target_margins"])
        lines.append(f"{record.targets}: {_percent(found['success_rate'])} misclassified, mean margin {margin:+.2f}")
    if record.tuning:
        lines.append(f"chosen on validation accuracy: {record.tuning['choice']}")
    return "\n".join(lines)
