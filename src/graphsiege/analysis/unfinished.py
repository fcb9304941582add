"""Jobs that stopped early or never ran, put beside the jobs that they would have been compared with."""

from typing import Any

from graphsiege.analysis.rows import Row


def _is_resolved(row: Row) -> bool:
    """Whether the job got far enough to know its metric, mode, rate and targets."""
    return row.status == "ok" or bool(row.record.threat)


def _asked(row: Row, *keys: str) -> str:
    return str([row.record.dataset, *(row.record.config.get(key) for key in keys)])


def _goal(row: Row) -> str:
    return _asked(row, "dataset", "metric", "goal")


def _attack(row: Row) -> str:
    settings = _asked(row, "dataset", "attacker", "rate", "budget", "mode", "targets")
    return f"{row.record.attacker} {row.record.trained} {settings}"


def with_unfinished_placed(rows: list[Row]) -> list[Row]:
    """Each such job takes what it never worked out from a job that asked for the same, so that its gap shows."""
    resolved = [row for row in rows if _is_resolved(row)]
    by_goal = {_goal(row): row.record for row in resolved}
    # Without a config there is no telling whether two attacks are the same.
    by_attack = {_attack(row): row.record for row in resolved if row.record.config}

    def placed(row: Row) -> Row:
        known: dict[str, Any] = {"inductive": row.record.config.get("inductive", row.record.inductive)}
        if same_goal := by_goal.get(_goal(row)):
            known |= same_goal.model_dump(include={"metric", "higher_is_better", "hidden_class"})
        if same_attack := by_attack.get(_attack(row)):
            known |= same_attack.model_dump(include={"mode", "rate", "targets"})
        return row.updated(**known)

    return [row if _is_resolved(row) else placed(row) for row in rows]
