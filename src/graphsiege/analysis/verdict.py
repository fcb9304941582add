"""An audit's findings in plain sentences. They say what was found, which bounds the harm from below only."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from scipy.special import stdtrit

from graphsiege.analysis.cells import Cell, clearly_apart
from graphsiege.analysis.figures import Drawing
from graphsiege.analysis.fragile import fragile_nodes
from graphsiege.analysis.rows import Row, grouped
from graphsiege.analysis.tables import Table
from graphsiege.store.audit_file import AUDIT_FILE, AuditFile

CAVEAT = "This is what these attacks found, not a guarantee: a stronger attacker may need fewer edits."


@dataclass
class Verdict:
    sentences: list[str]
    edits: int | None = None
    """How many edits were found to cost the audit's points, by interpolation. None: none of those tried."""
    interval: tuple[int, int | None] = (0, None)
    """The largest budget tried that clearly cost less, and the smallest that clearly cost more."""
    threshold_missed: str | None = None
    tables: list[Table] = field(default_factory=list)
    figures: list[Drawing] = field(default_factory=list)


def _edits(row: Row) -> int:
    return (row.record.edge_flips or 0) + (row.record.feature_flips or 0)


def _accuracy(row: Row) -> Cell:
    return Cell.of([row], "accuracy")


def _loss(clean: Row, attacked: Row) -> tuple[float, float]:
    """Points lost, and the half-width of the 95% interval over the runs."""
    before, after = _accuracy(clean), _accuracy(attacked)
    runs = len(after.values)
    error = ((before.spread or 0) ** 2 / runs + (after.spread or 0) ** 2 / runs) ** 0.5
    return before.mean - after.mean, stdtrit(max(1, 2 * runs - 2), 0.975) * error


def _cost_of_damage(clean: Row, attacked: list[Row], points: float, edges: int) -> Verdict:
    crossings = []
    for name, rows in grouped(sorted(attacked, key=_edits), lambda row: row.record.attacker).items():
        curve = [(0, 0.0), *((_edits(row), _loss(clean, row)[0]) for row in rows)]
        if (past := next((i for i, (_, loss) in enumerate(curve) if loss >= points), None)) is not None:
            (few, small), (many, large) = curve[past - 1 : past + 1]
            crossings.append((max(1, round(few + (many - few) * (points - small) / (large - small))), name))
    bounds = [(_edits(row), *_loss(clean, row)) for row in attacked]
    high = min((edits for edits, loss, error in bounds if loss - error >= points), default=None)
    doubtful = min((edits for edits, loss, error in bounds if loss + error >= points), default=float("inf"))
    estimate = min(crossings, default=(float("inf"), ""))[0]
    low = max((edits for edits, _, _ in bounds if edits < min(doubtful, estimate)), default=0)
    most = max(edits for edits, _, _ in bounds)
    if not crossings:
        text = f"No attack was found that costs {points:g} points of accuracy, with up to {_amount(most, edges)}."
        return Verdict([text], None, (low, None))
    edits, name = min(crossings)
    upper = f"{high:,}" if high else f"over {most:,}"
    text = (
        f"About {_amount(edits, edges)}, chosen by {name}, were found to cost {points:g} points of accuracy. "
        f"Allowing for the budgets tried and for noise between runs, the interval is {low:,} to {upper}."
    )
    return Verdict([text], edits, (low, high))


def _amount(edits: int, edges: int) -> str:
    return f"{edits:,} edits ({edits / edges:.1%} of the edges)"


def _change(points: float) -> str:
    return f"{'gains' if points >= 0 else 'costs'} {abs(points):.1f} points"


def _against(cell: Cell, other: Cell, name: str) -> str:
    if not clearly_apart(cell, other):
        return f"is within noise of {name} ({other.mean:.1f}%)"
    return f"{'still beats' if cell.mean > other.mean else 'falls below'} {name} ({other.mean:.1f}%)"


def _comparisons(audit: AuditFile, clean: Row, worst: Row, rows: list[Row]) -> list[str]:
    before, after = _accuracy(clean), _accuracy(worst)
    by_defender = grouped(rows, lambda row: row.record.defender)
    majority = Cell.of([clean], "majority_accuracy")
    standing = [_against(after, majority, "the majority class")]
    sentences = []
    for name, own in by_defender.items():
        own_clean = next((row for row in own if row.is_clean), None)
        own_worst = min(own, key=lambda row: _accuracy(row).mean)
        if name == audit.control != audit.model:
            standing.insert(0, _against(after, _accuracy(own_worst), "an MLP that ignores the edges"))
        elif name != audit.model and own_clean and len(own) > 1:
            kept = _accuracy(own_worst).mean
            adapted = any(row.record.threat.get("victim") == "design" for row in own)
            sentences.append(
                f"{name} keeps {kept:.1f}% in its own worst case, which {_change(kept - after.mean)}. On the clean "
                f"graph it {_change(_accuracy(own_clean).mean - before.mean)}. "
                + ("One attack was adapted to it." if adapted else "The attacks were not adapted to it.")
            )
    f1 = [Cell.of([row], "macro_f1").mean for row in (clean, worst)]
    return [
        f"The worst attack found ({worst.record.attacker}, {_edits(worst):,} edits) takes {audit.model} from "
        f"{before.mean:.1f}% to {after.mean:.1f}%, and its macro-F1 from {f1[0]:.1f}% to {f1[1]:.1f}%. "
        f"The attacked model {' and '.join(standing)}.",
        *sentences,
    ]


def _gaps(rows: list[Row]) -> list[str]:
    refused = grouped((row for row in rows if row.status == "not_applicable"), lambda row: row.record.reason)
    sentences = [
        f"Not applicable to {', '.join(dict.fromkeys(row.record.defender for row in same))}: {reason}."
        for reason, same in refused.items()
    ]
    if lacking := sum(row.status in ("failed", "missing") for row in rows):
        sentences.append(f"{lacking} of {len(rows)} jobs gave no result; the report lists them.")
    return sentences


def _recall_table(audit: AuditFile, clean: Row, worst: Row) -> Table:
    def cell(recall: float | None) -> Cell:
        return Cell.words("no test nodes" if recall is None else f"{100 * recall:.1f}")

    recalls = zip(audit.class_names, clean.values("recall"), worst.values("recall"), strict=False)
    body = {name: [cell(before), cell(after)] for name, before, after in recalls}
    remark = f"Means over {len(clean.record.test_accuracy)} initialisations."
    return Table("recall", f"Recall per class (%) of {audit.model}", "class", ["clean", "worst attack"], body, remark)


def audit_verdict(sources: Sequence[Path], rows: list[Row], figure_folder: Path) -> Verdict | None:
    """None unless the rows are those of one audit."""
    if len(sources) != 1 or not (sources[0] / AUDIT_FILE).exists():
        return None
    audit, done = AuditFile.load(sources[0]), [row for row in rows if row.status == "ok"]
    own = [row for row in done if row.record.defender == audit.model]
    clean, attacked = next((row for row in own if row.is_clean), None), [row for row in own if not row.is_clean]
    if clean is None or not attacked:
        text = f"There is no verdict, because {audit.model} has no result on the clean or on any attacked graph."
        return Verdict([text], threshold_missed=text if audit.min_edits else None)
    worst = min(attacked, key=lambda row: _accuracy(row).mean)
    verdict = _cost_of_damage(clean, attacked, audit.points, len(audit.edges))
    verdict.sentences += _comparisons(audit, clean, worst, done)
    verdict.sentences += _gaps(rows)
    verdict.sentences += [" ".join(audit.choices), CAVEAT]
    verdict.threshold_missed = _threshold_missed(audit, verdict.edits, max(map(_edits, attacked)))
    table, verdict.figures = fragile_nodes(audit, clean, sorted(attacked, key=_edits), figure_folder)
    verdict.tables = [_recall_table(audit, clean, worst), table]
    return verdict


def _threshold_missed(audit: AuditFile, edits: int | None, most_tried: int) -> str | None:
    if audit.min_edits and edits and edits < audit.min_edits:
        return f"audit failed: about {edits:,} edits cost {audit.points:g} points, and min_edits is {audit.min_edits:,}"
    if audit.min_edits and not edits and most_tried < audit.min_edits:
        return (
            f"audit undecided: min_edits is {audit.min_edits:,}, but only {most_tried:,} were tried; add a higher rate"
        )
    return None
