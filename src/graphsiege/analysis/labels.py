"""Labels that keep unlike jobs apart."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from graphsiege.analysis.rows import REPEAT_KEYS, Row, as_label, describes_attack, grouped

# Each label also names the settings under these prefixes that vary among jobs of the same name.
LABELLED = {"dataset": ("dataset.",), "attacker": ("attacker.", "rate"), "defender": ("defender.",)}
SHOWN_OF_HASH = 8


def _varying(rows: list[Row], prefixes: tuple[str, ...], skip: Collection[str]) -> list[str]:
    keys = dict.fromkeys(key for row in rows for key in row.fields if key.startswith(prefixes))
    varying = [key for key in keys if key not in skip and key not in REPEAT_KEYS and _varies(rows, key)]
    # The hash tells data apart only where no setting does, as when a file was edited between two sweeps.
    return [key for key in varying if key != "dataset.hash" or len(varying) == 1]


def _varies(rows: list[Row], key: str) -> bool:
    # A config lacks a setting that is newer than it. A job without a config lacks those at their defaults.
    values = {as_label(row.fields.get(key)) for row in rows if key in row.fields or not row.record.config}
    if key in ("dataset.hash", "rate"):
        # A job that stopped early has no hash, and one with targets has no rate.
        values.discard("None")
    return len(values) > 1


def _setting(row: Row, key: str) -> str:
    name, value = key.partition(".")[2] or key, as_label(row.fields.get(key))
    return f"{name}={value[:SHOWN_OF_HASH] if key == 'dataset.hash' else value}"


class Labels:
    """Names rows for one table or figure, whose own axes are `axes`."""

    def __init__(self, rows: list[Row], axes: Collection[str]) -> None:
        self.axes = axes
        attacked = [row for row in rows if not row.is_clean]
        self._variants: dict[tuple[str, ...], list[str]] = {}
        for kind, prefixes in LABELLED.items():
            for group, same in grouped(rows, partial(self._group, kind=kind)).items():
                self._variants[group] = _varying(same, prefixes, axes)
        self._rates_vary = len({row.fields["rate"] for row in attacked} - {None}) > 1 and "rate" not in axes
        self._generated = {row.record.dataset for row in rows if row.record.generated}
        self._has_attacks = bool(attacked)
        self._other_settings = _varying(rows, ("constraints.", "metric."), [*axes, "metric._target_"])
        self._target_sets: dict[tuple[Any, ...], list[list[int]]] = defaultdict(list)

    @staticmethod
    def _group(row: Row, kind: str) -> tuple[str, ...]:
        return kind, row.record.dataset, row.fields[kind]

    def of(self, row: Row, key: str) -> str:
        if row.is_clean and describes_attack(key):
            return "clean"
        if key not in LABELLED:
            return as_label(row.fields.get(key))
        keys = self._variants[self._group(row, key)]
        if key == "attacker" and self._rates_vary and "rate" not in keys:
            keys = [*keys, "rate"]
        details = [_setting(row, name) for name in keys if name != "rate" or not row.record.targets]
        if key == "dataset" and row.record.dataset in self._generated:
            details.append("generated")
        if key == "defender" and row.fields["defender.tuned"] and "defender.tuned" not in keys:
            details.append("tuned")
        return f"{row.fields[key]} ({', '.join(details)})" if details else row.fields[key]

    def joined(self, row: Row, keys: Iterable[str]) -> str:
        parts: dict[str, None] = {}
        for key in keys:
            is_name = key in LABELLED or (row.is_clean and describes_attack(key))
            parts[self.of(row, key) if is_name else _setting(row, key)] = None
        return ", ".join(parts)

    def needs_clean_mark(self, row: Row) -> bool:
        """Whether the axes would not tell this clean job from an attacked one."""
        return row.is_clean and self._has_attacks and not any(map(describes_attack, self.axes))

    def varied(self, rows: list[Row]) -> list[str]:
        """The kinds of names that a title must give: the data set, and what else differs but is on no axis."""
        attackers = {self.of(row, "attacker") for row in rows if not row.is_clean}
        defenders = {self.of(row, "defender") for row in rows}
        differs = {"dataset": True, "attacker": len(attackers) > 1, "defender": len(defenders) > 1}
        return [kind for kind in LABELLED if differs[kind] and kind not in self.axes]

    def context(self, row: Row, varied: list[str]) -> str:
        """All that the axes do not say, but for the metric. Rows are shown together only if both are the same."""
        record = row.record
        settings = {
            "mode": record.mode if self._has_attacks else None,
            "inductive": "inductive" if record.inductive else None,
            "hidden_class": None if record.hidden_class is None else f"hiding {record.hidden_class}",
            "targets": self._targets(row),
        }
        parts = [self.of(row, kind) for kind in varied]
        parts += [text for key, text in settings.items() if text and key not in self.axes]
        parts += [_setting(row, key) for key in self._other_settings]
        return ", ".join(parts)

    def _targets(self, row: Row) -> str | None:
        """Numbered if other nodes have the same description, as two lists of ten IDs do."""
        text, nodes = row.record.targets, row.record.statistics.get("target_nodes")
        if nodes is None:
            return text
        seen = self._target_sets[self.of(row, "dataset"), text, row.split, row.fields.get("attack_seed")]
        if nodes not in seen:
            seen.append(nodes)
        return text if nodes == seen[0] else f"{text}, set {seen.index(nodes) + 1}"
