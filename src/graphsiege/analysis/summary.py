"""`summary.csv`: a row for each job."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from graphsiege.analysis.rows import REPEAT_KEYS, Row
from graphsiege.store.spreadsheet import write_csv

NAMES = ("dataset", "attacker", "defender", "rate", "mode", "targets", "generated")
COSTS = ("budget", "edge_flips", "feature_flips", "attack_seconds", "attack_cached", "train_seconds", "job_cached")
COPIED = (*NAMES, *COSTS, "reason")


def _line(row: Row) -> Iterator[Any]:
    record = row.record
    yield from (row.status, *(getattr(record, name) for name in COPIED))
    for values in (record.test_accuracy, record.val_accuracy):
        yield from (fmean(values) if values else None, stdev(values) if len(values) > 1 else None)
    yield from (len(record.test_accuracy), *(record.config.get(key) for key in REPEAT_KEYS))
    yield from (json.dumps(record.changed_settings), row.folder)


def write_summary(path: Path, rows: list[Row]) -> None:
    spreads = [f"{part}_accuracy_{name}" for part in ("test", "val") for name in ("mean", "std")]
    write_csv(path, ["status", *COPIED, *spreads, "runs", *REPEAT_KEYS, "changed_settings", "folder"], map(_line, rows))
