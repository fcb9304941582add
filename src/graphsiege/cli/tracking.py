"""Weights & Biases: one run for each job, and one that sums up a sweep. Offline unless told otherwise."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from graphsiege.errors import InputError
from graphsiege.store.record import Record, flattened

if TYPE_CHECKING:
    from pytorch_lightning.loggers import Logger

    from graphsiege.analysis.report import Report

# Offline must mean that nothing leaves the machine: no error reports, and no probes of its surroundings.
OFFLINE_ENVIRONMENT = {
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
}


@contextmanager
def _run(settings: dict[str, Any], folder: Path, **description: Any) -> Iterator[Any]:
    if settings["mode"] not in ("offline", "online"):
        raise InputError(f"logger.mode={settings['mode']!r} should be offline or online; logger=none turns W&B off")
    if settings["mode"] == "offline":
        os.environ.update(OFFLINE_ENVIRONMENT)
    import wandb

    try:
        run = wandb.init(
            mode=settings["mode"],
            project=settings["project"],
            entity=settings["entity"],
            dir=folder,
            settings=wandb.Settings(silent=True, console="off", disable_git=True, x_save_requirements=False),
            **description,
        )
    except wandb.Error as error:
        problem = str(error).strip().splitlines()[0]
        raise InputError(f"W&B did not start: {problem}\nRun `wandb login`, or use logger.mode=offline") from None
    with run:
        yield run


def metrics(record: Record) -> dict[str, Any]:
    """A job's results as flat numbers. The dashboard is built on these names."""
    found = record.model_dump(include={"status", "reason", "budget", "edge_flips", "feature_flips"})
    found |= record.model_dump(include={"attack_seconds", "attack_cached", "train_seconds", "job_cached"})
    for name in ("test_score", "clean_score", "val_score", "test_accuracy", "val_accuracy"):
        if values := getattr(record, name):
            found |= {f"{name}_mean": fmean(values), f"{name}_std": stdev(values) if len(values) > 1 else 0.0}
    for name, value in flattened(record.statistics).items():
        if isinstance(value, int | float):
            found[name.replace(".", "/")] = value
    return found


def tracked(run_job: Callable[[Logger | None], Record], planned: Record, folder: Path, group: str | None) -> Record:
    """Runs a job with a logger for its training curves, and then logs its record and its flips."""
    settings = planned.config["logger"]
    if not settings:
        return run_job(None)
    flat = {"dataset", "attacker", "defender", "rate", "mode", "metric", "generated"}
    config = planned.model_dump(include=flat) | {"cfg": planned.config}
    with _run(settings, folder, group=group, job_type="job", config=config) as run:
        from pytorch_lightning.loggers import WandbLogger

        run.define_metric("curves/*", step_metric="trainer/global_step")
        record = run_job(WandbLogger(experiment=run))
        # A file of flips brings its own rate, and an attacker its own mode.
        run.name = f"{record.dataset}-{record.attacker}-{record.defender}-{record.rate or 0:g}"
        run.config.update(record.model_dump(include=flat), allow_val_change=True)
        run.log(metrics(record))
        if record.status == "ok" and (record.edge_flips or record.feature_flips):
            _log_file(run, folder / "flips.npz", "flips")
    return record


def _log_file(run: Any, path: Path, kind: str) -> None:
    import wandb

    artifact = wandb.Artifact(f"{kind}-{run.id}", type=kind)
    # Not copied to a staging folder, so that the job's folder holds all that `wandb sync` needs.
    artifact.add_file(str(path), policy="immutable", skip_cache=True)
    run.log_artifact(artifact)


def track_report(report: Report, settings: dict[str, Any] | None, folder: Path) -> None:
    if not settings:
        return
    with _run(settings, folder, name=f"summary-{folder.name}", group=folder.name, job_type="summary") as run:
        import wandb

        logged: dict[str, Any] = {}
        for table in report.tables:
            header, *rows = table.text_rows()
            logged[f"tables/{table.name}"] = wandb.Table(columns=header, data=rows)
        for figure in report.figures:
            logged[f"figures/{figure.name}"] = wandb.Image(str(figure.path), caption=figure.title)
        run.log(logged)
