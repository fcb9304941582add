"""What the numbers in a record are: shares or counts, one for each run or one for the job, better high or low."""

from statistics import fmean

from graphsiege.analysis.rows import Row
from graphsiege.errors import InputError

# By these, defenders are compared and worst cases chosen.
SCORES = {"test_score", "test_accuracy", "target_accuracy", "macro_f1"}
SHOWN_WITH_CLEAN = SCORES | {"recall", "success_rate"}
ONE_FOR_EACH_RUN = SCORES | {
    "val_score",
    "val_accuracy",
    "success_rate",
    "clean_score",
    "clean_accuracy",
    "clean_macro_f1",
    "clean_target_accuracy",
}
SHARES = ONE_FOR_EACH_RUN | {
    "recall",
    "clean_recall",
    "majority_accuracy",
    "majority_score",
    "homophily",
    "clean_homophily",
    "flips_at_training_nodes",
    "distrust_precision",
    "distrust_recall",
}
SPELLED = {"macro_f1": "macro-F1", "roc_auc": "ROC AUC"}


def _kind(row: Row, value: str) -> str:
    """The stored name without its part: `recall.fraud` is a `recall`."""
    return row.stored_name(value).partition(".")[0]


def is_score(row: Row, value: str) -> bool:
    return _kind(row, value) in SCORES


def is_shown_with_clean(row: Row, value: str) -> bool:
    return _kind(row, value) in SHOWN_WITH_CLEAN


def is_share(row: Row, value: str) -> bool:
    return _kind(row, value) in SHARES


def higher_is_better(row: Row, value: str) -> bool:
    return row.record.higher_is_better or row.stored_name(value) != "test_score"


def measurements(row: Row, value: str) -> list[float]:
    """One for each run, or one for the job, with shares in percent. A list by class or by target gives its mean."""
    numbers = [number for number in row.values(value) if number is not None]
    if not all(isinstance(number, int | float) for number in numbers):
        raise InputError(f"a table or figure asks for '{value}', which is not a number")
    if len(numbers) > 1 and _kind(row, value) not in ONE_FOR_EACH_RUN:
        numbers = [fmean(numbers)]
    return [100 * number for number in numbers] if is_share(row, value) else numbers


def in_words(name: str) -> str:
    return SPELLED.get(name, name.replace("_", " "))


def value_name(rows: list[Row], value: str) -> str:
    """`score` takes the name of the metric, if the rows share one."""
    names = {"accuracy" if row.record.targets else row.record.metric for row in rows}
    return names.pop() if value == "score" and len(names) == 1 else value


def with_metric(text: str, name: str) -> str:
    """Fills in a title's `{metric}`, or `{Metric}` at the start of a sentence."""
    words = in_words(name)
    return text.replace("{metric}", words).replace("{Metric}", words[:1].upper() + words[1:])
