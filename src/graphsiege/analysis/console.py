"""One job's result as plain text."""

from pathlib import Path
from statistics import fmean, stdev

from graphsiege.analysis.notes import remarks
from graphsiege.analysis.rows import Row
from graphsiege.analysis.values import in_words
from graphsiege.store.record import Record


def _percent(values: list[float]) -> str:
    mean = f"{100 * fmean(values):.2f}%"
    return f"{mean} ± {100 * stdev(values):.2f}" if len(values) > 1 else mean


def _title(record: Record) -> str:
    dataset = f"{record.dataset} (generated)" if record.generated else record.dataset
    attacker = record.attacker if record.rate is None else f"{record.attacker} at rate {record.rate:.4g}"
    parts = [dataset, attacker, record.defender, record.mode]
    if record.inductive:
        parts.append("inductive")
    if record.hidden_class is not None:
        parts.append(f"hiding {record.hidden_class}")
    return ", ".join(parts)


def _spent(record: Record) -> str:
    changes = [f"{record.edge_flips} edges", f"{record.feature_flips} features"]
    if moved := record.attack_details.get("moved_nodes"):
        changes[1] += f" at {moved} nodes"
    if record.new_nodes:
        changes.append(f"{record.new_nodes} new nodes")
    if record.label_flips:
        changes.append(f"{record.label_flips} labels")
    return f"flips: {', '.join(changes[:-1])} and {changes[-1]}, of a budget of {record.budget}"


def _beside(clean: list[float], row: Row) -> str:
    return f" (clean: {_percent(clean)})" if clean and not row.is_clean else ""


def job_summary(record: Record) -> str:
    if record.status != "ok":
        return f"{_title(record)}\n{in_words(record.status)}: {record.reason}"
    row, found, runs = Row(Path(), record), record.statistics, len(record.test_score)
    metric = in_words(record.metric)
    direction = "" if record.higher_is_better else " (lower is better)"
    over = f"over {runs} initialisations" if runs > 1 else "of one model"
    score = f"test {metric}{direction}: {_percent(record.test_score)} {over}{_beside(record.clean_score, row)}"
    lines = [_title(record), _spent(record), score]
    if record.targets:
        wrong_before = [1 - accuracy for accuracy in found.get("clean_target_accuracy", [])]
        wrong = f"{_percent(found['success_rate'])} misclassified{_beside(wrong_before, row)}"
        lines.append(f"{record.targets}: {wrong}, mean margin {fmean(found['target_margins']):+.2f}")
    if record.tuning:
        lines.append(f"chosen on validation {metric}: {record.tuning['choice']}")
    return "\n".join([*lines, *remarks([row])])
