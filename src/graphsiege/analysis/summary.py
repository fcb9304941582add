"""`summary.csv`: a row for each job."""

import json
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from graphsiege.analysis.clean import CleanResults
from graphsiege.analysis.rows import Row
from graphsiege.store.drafts import published
from graphsiege.store.record import Record
from graphsiege.store.spreadsheet import write_csv


def _copied(record: Record, *names: str) -> dict[str, Any]:
    return {name: getattr(record, name) for name in names}


def _spread(name: str, values: list[float]) -> dict[str, float | None]:
    return {
        f"{name}_mean": fmean(values) if values else None,
        f"{name}_std": stdev(values) if len(values) > 1 else None,
    }


def _line(row: Row, results: CleanResults) -> dict[str, Any]:
    """New columns go at the end, so that the others keep their places."""
    record, clean = row.record, results.before(row)
    return {
        "status": row.status,
        **_copied(record, "dataset", "attacker", "defender", "rate", "mode", "targets", "generated"),
        **_copied(record, "budget", "edge_flips", "feature_flips"),
        **_copied(record, "attack_seconds", "attack_cached", "train_seconds", "job_cached", "reason"),
        **_spread("test_accuracy", record.test_accuracy),
        **_spread("val_accuracy", record.val_accuracy),
        "runs": len(record.test_score),
        **{key: record.config.get(key) for key in ("split_seed", "attack_seed", "model_seed")},
        "changed_settings": json.dumps(record.changed_settings),
        "folder": row.folder and published(row.folder),
        **_copied(record, "metric", "higher_is_better", "hidden_class", "inductive", "trained"),
        **_spread("test_score", record.test_score),
        **_spread("clean_score", record.clean_score or (clean.values("test_score") if clean else [])),
        **_spread("val_score", record.val_score),
        **_spread("target_accuracy", row.values("target_accuracy")),
        **_spread("clean_target_accuracy", clean.values("target_accuracy") if clean else []),
        **_copied(record, "new_nodes", "label_flips", "learns_from_validation", "independent_runs"),
        "attacker_labels": record.threat.get("labels"),
        "warnings": "; ".join(row.warnings),
    }


def write_summary(path: Path, rows: list[Row]) -> None:
    results = CleanResults(rows)
    lines = [_line(row, results) for row in rows]
    write_csv(path, list(lines[0]), (line.values() for line in lines))
