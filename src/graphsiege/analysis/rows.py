"""Records as rows with named fields, and labels that keep unlike jobs apart."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from graphsiege.store.record import Record, flattened

# Jobs that differ only in these are repeats of one measurement.
REPEAT_KEYS = {"split_seed": "splits", "attack_seed": "attack seeds", "model_seed": "model seeds"}
# Each label also names the settings under these prefixes that vary among jobs of the same name.
LABELLED = {"dataset": ("dataset.",), "attacker": ("attacker.", "rate"), "defender": ("defender.",)}


def as_label(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


@dataclass(frozen=True, eq=False)
class Row:
    folder: Path | None
    record: Record

    @property
    def status(self) -> str:
        return self.record.status if self.folder else "missing"

    @property
    def is_clean(self) -> bool:
        return self.record.attacker == "none" or self.record.rate == 0

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Settings under their dotted names, beside the record's names."""
        record = self.record
        fields = flattened({key: value for key, value in record.config.items() if key not in ("experiment", "rate")})
        grid = record.tuning_grid
        fields |= {"defender.tuned": str(grid) if grid else False, "dataset.hash": record.versions.get("graph")}
        fields |= record.model_dump(include={"dataset", "attacker", "defender", "rate", "mode", "targets"})
        if self.is_clean:
            kept = {key: value for key, value in fields.items() if not key.startswith("attacker.")}
            return kept | {"attacker": "none", "rate": 0.0, "attack_seed": None}
        return fields

    @cached_property
    def _measures(self) -> dict[str, Any]:
        record = self.record
        per_run = record.train_seconds and record.train_seconds / max(1, len(record.test_accuracy))
        measures = flattened(record.statistics) | vars(record) | {"seconds_per_run": per_run}
        return measures | {"accuracy": measures.get("target_accuracy", record.test_accuracy)}

    def values(self, metric: str) -> list[Any]:
        """One for each run, or one for the job. `accuracy` is on the targets if there are any, else the test nodes."""
        value = self._measures.get(metric) if self.status == "ok" else None
        return [] if value is None else value if isinstance(value, list) else [value]

    def matches(self, pattern: Mapping[str, Any]) -> bool:
        wanted = {key: value if isinstance(value, list) else [value] for key, value in pattern.items()}
        return all(self.fields.get(key) in values for key, values in wanted.items())


def _varying(rows: Iterable[Row], prefixes: tuple[str, ...], skip: Collection[str]) -> list[str]:
    seen: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        for key, value in row.fields.items():
            if key.startswith(prefixes) and key not in skip and key not in REPEAT_KEYS:
                seen[key].add(as_label(value))
    seen["dataset.hash"].discard("None")
    varying = [key for key, values in seen.items() if len(values) > 1]
    # The hash tells data apart only where no setting does, as when a file was edited between two sweeps.
    return [key for key in varying if key != "dataset.hash" or len(varying) == 1]


class Labels:
    """Names rows for one table or figure, whose own axes are `axes`."""

    def __init__(self, rows: list[Row], axes: Collection[str]) -> None:
        self.axes = axes
        groups: dict[tuple[str, ...], list[Row]] = defaultdict(list)
        for row in rows:
            for kind in LABELLED:
                groups[self._group(row, kind)].append(row)
        self._variants = {group: _varying(members, LABELLED[group[0]], axes) for group, members in groups.items()}
        self._rates_vary = len({row.fields["rate"] for row in rows if not row.is_clean}) > 1 and "rate" not in axes
        self._generated = {row.record.dataset for row in rows if row.record.generated}
        self._setting_keys = ("targets",) if all(row.is_clean for row in rows) else ("mode", "targets")
        self._contexts = _varying(rows, ("constraints.",), axes)

    @staticmethod
    def _group(row: Row, kind: str) -> tuple[str, ...]:
        return kind, row.record.dataset, row.fields[kind]

    def of(self, row: Row, key: str) -> str:
        if key not in LABELLED:
            return as_label(row.fields.get(key))
        if key == "attacker" and row.is_clean:
            return "clean"
        keys = self._variants[self._group(row, key)]
        if key == "attacker" and self._rates_vary and "rate" not in keys:
            keys = [*keys, "rate"]
        details = [_setting(name, row.fields.get(name)) for name in keys]
        if key == "dataset" and row.record.dataset in self._generated:
            details.append("generated")
        if key == "defender" and row.fields["defender.tuned"] and "defender.tuned" not in keys:
            details.append("tuned")
        return f"{row.fields[key]} ({', '.join(details)})" if details else row.fields[key]

    def joined(self, row: Row, keys: Iterable[str]) -> str:
        parts = (self.of(row, key) if key in LABELLED else _setting(key, row.fields.get(key)) for key in keys)
        return ", ".join(parts)

    def context(self, row: Row, varied: Collection[str] = ()) -> str:
        """All that the axes do not say. Rows are shown together only if this is the same."""
        parts = [self.of(row, kind) for kind in LABELLED if kind not in self.axes and kind in (*varied, "dataset")]
        parts += [str(row.fields[key]) for key in self._setting_keys if key not in self.axes and row.fields[key]]
        return ", ".join([*parts, *(_setting(key, row.fields.get(key)) for key in self._contexts)])

    def by_context(self, rows: list[Row]) -> dict[str, list[Row]]:
        varied = [kind for kind in LABELLED if len({self.of(row, kind) for row in rows if not row.is_clean}) > 1]
        varied += ["defender"] * (len({self.of(row, "defender") for row in rows}) > 1)
        return grouped(rows, lambda row: self.context(row, varied))


def _setting(key: str, value: Any) -> str:
    name = key.partition(".")[2] or key
    return f"{name}={as_label(value)[: 8 if key == 'dataset.hash' else None]}"


def grouped(rows: Iterable[Row], label: Any) -> dict[Any, list[Row]]:
    """In the order of first appearance."""
    groups: dict[Any, list[Row]] = defaultdict(list)
    for row in rows:
        groups[label(row)].append(row)
    return dict(groups)
