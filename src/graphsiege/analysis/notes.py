"""What a reader must know before comparing jobs: who used which labels, and which results are in doubt."""

from collections import defaultdict
from collections.abc import Iterable

from graphsiege.analysis.labels import Labels
from graphsiege.analysis.rows import Row


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _knew_labels(row: Row) -> bool:
    return row.record.threat.get("labels") in ("targets", "all")


def _attackers_with_labels(attacked: list[Row], labels: Labels) -> str:
    """By name alone, unless the same attacker also ran without labels."""
    also_without = {row.record.attacker for row in attacked if not _knew_labels(row)}
    return _listed(
        labels.of(row, "attacker") if row.record.attacker in also_without else row.record.attacker
        for row in attacked
        if _knew_labels(row)
    )


def remarks(rows: list[Row], labels: Labels | None = None) -> list[str]:
    done = [row for row in rows if row.status == "ok"]
    labels = labels or Labels(done, ["attacker", "defender"])
    sentences = []
    if names := _attackers_with_labels([row for row in done if not row.is_clean], labels):
        sentences.append(f"Knew the labels of the nodes that it aimed at: {names}.")
    if names := _listed(row.record.defender for row in done if row.record.learns_from_validation):
        sentences.append(f"Learns from the validation labels too, so its validation score is in-sample: {names}.")
    shared = (row.record for row in done if not row.record.independent_runs and len(row.record.test_score) > 1)
    if names := _listed(record.defender for record in shared):
        sentences.append(f"The runs of {names} are not independent, so those of one model_seed count as one sample.")
    flagged = defaultdict(list)
    for row in done:
        for warning in row.warnings:
            flagged[row.record.attacker, warning].append(labels.of(row, "defender"))
    for (attacker, warning), defenders in flagged.items():
        sentences.append(f"Flagged by {attacker} on {_listed(defenders)}: {warning.rstrip('.')}.")
    return sentences
