"""For each attacked job, the same model's result on the clean graph."""

from typing import Any

from graphsiege.analysis.rows import Row
from graphsiege.store.record import Record

MODEL_FIELDS = ("dataset", "defender", "metric", "hidden_class", "inductive", "split_seed", "model_seed")


def model_of(row: Row) -> str:
    """What decides a clean result. The mode and the attacker's constraints do not."""
    settings = sorted(item for item in row.fields.items() if item[0].partition(".")[0] in MODEL_FIELDS)
    return str([settings, row.record.statistics.get("target_nodes")])


class CleanResults:
    def __init__(self, rows: list[Row]) -> None:
        clean = (row for row in rows if row.is_clean and row.status == "ok")
        self._jobs = {model_of(row): row for row in sorted(clean, key=lambda row: len(row.record.test_score))}

    def before(self, attacked: Row) -> Row | None:
        """A clean row for the attacked one's table: from a job without an attack, else from its own record."""
        record = attacked.record
        if job := self._jobs.get(model_of(attacked)):
            return job.updated(attacker="none", mode=record.mode, targets=record.targets, config=record.config)
        if attacked.status == "ok" and record.clean_score:
            return Row(attacked.folder, _without_attack(record))
        return None


def _without_attack(record: Record) -> Record:
    stored = record.statistics
    statistics: dict[str, Any] = {name: stored[name] for name in ("class_names", "target_nodes") if name in stored}
    for name in ("macro_f1", "recall", "homophily", "target_accuracy"):
        if f"clean_{name}" in stored:
            statistics[name] = stored[f"clean_{name}"]
    if "target_accuracy" in statistics:
        statistics["success_rate"] = [1 - accuracy for accuracy in statistics["target_accuracy"]]
    accuracy = record.clean_score if record.metric == "accuracy" else stored.get("clean_accuracy", [])
    kept = record.model_dump(
        include={"dataset", "defender", "mode", "targets", "generated", "inductive", "trained", "hidden_class"}
        | {"metric", "higher_is_better", "learns_from_validation", "independent_runs"}
        | {"tuning", "changed_settings", "config", "versions"}
    )
    return Record(
        status="ok",
        attacker="none",
        rate=0,
        test_score=record.clean_score,
        test_accuracy=accuracy,
        statistics=statistics,
        **kept,
    )
