"""The figures printed in Li et al. (ICDE 2022). They are shown beside measurements and never mixed with them."""

import csv
from functools import cache
from pathlib import Path

from graphsiege.analysis.rows import Row, as_label


@cache
def published_rows(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _variant(row: Row) -> str:
    """The job's departures from the defaults, but for an experiment's restatement of the paper's settings."""
    rules = row.record.config.get("experiment", {}).get("settings", [])
    restated = {key for rule in rules for key in rule["set"]}
    changed = row.record.changed_settings.items()
    # The cleaner is part of a defender's name.
    kept = sorted((key, value) for key, value in changed if key not in restated and key != "defender.cleaner")
    return " ".join(f"{key}={value}" for key, value in kept if not (row.is_clean and key.startswith("attacker.")))


def published(row: Row, value: str) -> float | None:
    """The paper's mean for the same data set, methods and rate, if it gives one. Accuracies are in percent."""
    record = row.record
    if record.mode != "poisoning" or record.metric != "accuracy":
        return None
    if record.targets or record.inductive or record.hidden_class is not None:
        return None
    metric = row.stored_name(value)
    if metric == "test_score":
        metric = "test_accuracy"
    for entry in published_rows("published.csv"):
        keys = ("dataset", "attacker", "defender", "rate")
        same_job = all(entry[key] in ("", as_label(row.fields[key])) for key in keys)
        # The sizes of a data set name no method, and hold under any settings.
        if same_job and entry["metric"] == metric and (entry["settings"] == _variant(row) or not entry["attacker"]):
            return float(entry["mean"])
    return None
