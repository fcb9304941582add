"""Records as rows, with the settings that tell jobs apart and the values that tables can ask for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from graphsiege.store.record import Record, flattened

# Jobs that differ only in these are repeats of one measurement.
REPEAT_KEYS = {
    "split_seed": "splits",
    "dataset.split_index": "given splits",
    "attack_seed": "attack seeds",
    "model_seed": "model seeds",
}
RECORD_FIELDS = {"dataset", "attacker", "defender", "rate", "mode", "targets", "metric", "hidden_class", "inductive"}


def as_label(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def describes_attack(key: str) -> bool:
    """Whether the field means nothing for the clean graph."""
    return key in ("attacker", "rate", "budget") or key.startswith("attacker.")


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

    @property
    def split(self) -> tuple[Any, Any]:
        return self.fields.get("split_seed"), self.fields.get("dataset.split_index") or 0

    @property
    def repeat(self) -> tuple[Any, ...]:
        return self.split, self.fields.get("attack_seed"), self.fields.get("model_seed")

    @property
    def warnings(self) -> list[str]:
        """The attacker's signs that the evaluation is unsound."""
        return self.record.attack_details.get("warnings", [])

    @cached_property
    def fields(self) -> dict[str, Any]:
        """Settings under their dotted names, beside the record's names."""
        record = self.record
        # A job that was made in Python has no config.
        settings = record.config or record.changed_settings
        fields = flattened({key: value for key, value in settings.items() if key not in ("experiment", "rate")})
        fields |= record.model_dump(include=RECORD_FIELDS)
        grid = record.tuning["grid"] if record.tuning else record.tuning_grid
        fields["defender.tuned"] = str(grid) if grid else False
        if grid and (runs := fields.get("tuning.runs")):
            fields["defender.tuned"] += f" on {runs} runs"
        fields["dataset.hash"] = record.versions.get("graph")
        if self.is_clean:
            fields = {key: value for key, value in fields.items() if not describes_attack(key)}
            # The attack's seed still chooses the targets.
            seed = fields.get("attack_seed") if record.targets else None
            return fields | {"attacker": "none", "rate": 0.0, "attack_seed": seed}
        if record.targets:
            # The targets set the budget, so its share of the edges is no setting.
            fields["rate"] = None
        return fields

    @cached_property
    def _measures(self) -> dict[str, Any]:
        record, statistics = self.record, self.record.statistics
        measures = flattened(statistics) | vars(record)
        if record.train_seconds is not None:
            measures["seconds_per_run"] = record.train_seconds / max(1, len(record.test_score))
        recalls = zip(statistics.get("class_names", []), statistics.get("recall", []), strict=False)
        return measures | {f"recall.{name}": recall for name, recall in recalls}

    def stored_name(self, value: str) -> str:
        """Where the record keeps a value. `score` and `accuracy` are on the targets if there are any."""
        if value in ("score", "accuracy"):
            return "target_accuracy" if self.record.targets else f"test_{value}"
        return "test_score" if value == self.record.metric else value

    def values(self, value: str) -> list[Any]:
        """As it is stored, with a single number as a list of one. Empty if the job did not measure it."""
        stored = self._measures.get(self.stored_name(value)) if self.status == "ok" else None
        if stored is None:
            return []
        return stored if isinstance(stored, list) else [stored]

    def matches(self, pattern: Mapping[str, Any]) -> bool:
        wanted = {key: value if isinstance(value, list) else [value] for key, value in pattern.items()}
        return all(self.fields.get(key) in values for key, values in wanted.items())

    def updated(self, **changes: Any) -> Row:
        return replace(self, record=self.record.model_copy(update=changes))


def grouped(rows: Iterable[Row], label: Callable[[Row], Any]) -> dict[Any, list[Row]]:
    """In the order of first appearance."""
    groups: dict[Any, list[Row]] = defaultdict(list)
    for row in rows:
        groups[label(row)].append(row)
    return dict(groups)
