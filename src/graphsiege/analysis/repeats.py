"""Which of a cell's jobs and runs are new evidence."""

from statistics import fmean, variance

from graphsiege.analysis.rows import REPEAT_KEYS, Row, grouped
from graphsiege.analysis.values import measurements

LEAST_TO_MOST_TELLING = ("missing", "failed", "not_applicable", "ok")


def one_per_repeat(rows: list[Row], value: str) -> list[Row]:
    """Of several records of one and the same job, the fullest and then the last counts."""

    def fullness(row: Row) -> tuple[int, int]:
        return LEAST_TO_MOST_TELLING.index(row.status), len(row.values(value))

    return [max(reversed(same), key=fullness) for same in grouped(rows, lambda row: row.repeat).values()]


def _models(row: Row) -> str:
    """Jobs that agree in this scored the same trained models, or ones that started from the same weights."""
    split = row.record.versions.get("split", row.split)
    return str([split, None if row.record.trained else row.fields.get("model_seed")])


def distinct(jobs: list[Row], value: str) -> list[Row]:
    """Without the repeats whose seed changed nothing, as under an attacker that draws no random numbers."""

    def outcome(row: Row) -> str:
        return str([_models(row), row.values(value), row.record.test_score, row.values("target_nodes")])

    return [same[0] for same in grouped(jobs, outcome).values()]


def independent_samples(jobs: list[Row], value: str) -> list[float]:
    """The means of repeated jobs, or the runs of a single one."""
    runs_by_job = [measurements(row, value) for row in jobs]
    job_means = [fmean(runs) for runs in runs_by_job]
    by_models = grouped(jobs, _models)
    if len(by_models) > 1:
        return [fmean(fmean(measurements(row, value)) for row in same) for same in by_models.values()]
    if jobs[0].record.trained:
        return job_means
    run_means = [fmean(same_run) for same_run in zip(*runs_by_job, strict=False)]
    if len(run_means) == 1 or not jobs[0].record.independent_runs:
        return [fmean(job_means)]
    if len(jobs) == 1:
        return run_means
    # Every attack seed met the same initialisations. The luck of either can decide, so the noisier one counts.
    return max(job_means, run_means, key=lambda means: variance(means) / len(means))


def what_varied(jobs: list[Row], value: str) -> str:
    counts = {name: len({row.fields.get(key) for row in jobs}) for key, name in REPEAT_KEYS.items()}
    counts["initialisations"] = len(measurements(jobs[0], value))
    return ", ".join(f"{count} {name}" for name, count in counts.items() if count > 1) or "nothing"
