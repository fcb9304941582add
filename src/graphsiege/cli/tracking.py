"""Weights & Biases: one run for each job, and one that sums up a sweep. Offline unless told otherwise."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from graphsiege.errors import InputError
from graphsiege.store.drafts import published
from graphsiege.store.record import Record, flattened

if TYPE_CHECKING:
    from graphsiege.analysis.report import Report
    from graphsiege.attacks.victim import Victim
    from graphsiege.pipeline.job import Job

# Offline must mean that nothing leaves the machine: no error reports, and no probes of its surroundings.
OFFLINE_ENVIRONMENT = {
    "WANDB_ERROR_REPORTING": "false",
    "WANDB_X_DISABLE_STATS": "true",
    "WANDB_X_DISABLE_MACHINE_INFO": "true",
}
# The keys of a record by which runs are grouped and filtered.
FLAT = {"dataset", "attacker", "defender", "rate", "mode", "metric", "hidden_class", "inductive", "generated"}


@contextmanager
def _run(settings: dict[str, Any], folder: Path, identity: str, **description: Any) -> Iterator[Any]:
    """Runs of one `identity` are one run to W&B, however often and from wherever they arrive."""
    online = settings["mode"] == "online"
    if not online:
        os.environ.update(OFFLINE_ENVIRONMENT)
    import wandb

    # Else W&B would take a temporary folder.
    folder.mkdir(parents=True, exist_ok=True)
    quiet = wandb.Settings(silent=True, console="off", disable_git=True, x_save_requirements=False, symlink=False)
    try:
        run = wandb.init(
            id=hashlib.sha256(identity.encode()).hexdigest()[:16],
            resume="allow" if online else None,
            mode=settings["mode"],
            project=settings["project"],
            entity=settings["entity"],
            dir=folder,
            settings=quiet,
            **description,
        )
    except wandb.Error as error:
        way_out = "Run `wandb login`, or use logger.mode=offline" if online else "logger=none turns it off"
        raise InputError(f"W&B did not start: {str(error).strip().splitlines()[0]}\n{way_out}") from None
    # Not `with run`, which prints a traceback for whatever passes through it.
    try:
        yield run
    except BaseException:
        with suppress(Exception):
            run.finish(exit_code=1)
        raise


def _keep_one(run_folder: Path, run_id: str, *, prefer_earlier: bool = False) -> None:
    """Of the offline copies of a run in one folder. An earlier one counts if its job finished."""
    copies = set(run_folder.parent.glob(f"offline-run-*-{run_id}*"))
    whole = [copy for copy in copies - {run_folder} if (copy / "files/flips.npz").exists()]
    for copy in copies - {whole[0] if prefer_earlier and whole else run_folder}:
        shutil.rmtree(copy)


def metrics(record: Record) -> dict[str, Any]:
    """A job's results as flat numbers. The dashboard is built on these names."""
    found = record.model_dump(include={"status", "reason", "budget", "edge_flips", "feature_flips"})
    found |= record.model_dump(include={"new_nodes", "label_flips"})
    found |= record.model_dump(include={"attack_seconds", "attack_cached", "train_seconds", "job_cached"})
    for name in ("test_score", "clean_score", "val_score", "test_accuracy", "val_accuracy"):
        if values := getattr(record, name):
            found |= {f"{name}_mean": fmean(values), f"{name}_std": stdev(values) if len(values) > 1 else 0.0}
    for name, value in flattened(record.statistics).items():
        if isinstance(value, int | float):
            found[name.replace(".", "/")] = value
    return found


def _identity(job: Job, folder: Path) -> str:
    """The same for a job that the cache can stand in for. Any other is the same only in the same folder."""
    from graphsiege.store.cache import content_key, is_lasting

    parts = dict(job) | {"dataset": getattr(job.dataset, "identity", job.dataset), "data_dir": None, "cache_dir": None}
    key = content_key(type(job), parts)
    return key if job.cache_dir and is_lasting(key) else f"{folder.resolve()} {job.planned_record()}"


def tracked(job: Job, folder: Path, group: str | None, victim: Victim | None = None) -> Record:
    """Runs a job with a logger for its training curves, and then logs its record and its flips."""
    settings = job.config.get("logger")
    if not settings:
        return job.run(folder, None, victim)
    config = job.planned_record().model_dump(include=FLAT) | {"cfg": job.config}
    home = published(folder)
    with _run(settings, home, _identity(job, home), group=group, job_type="job", config=config) as run:
        from graphsiege.cli.curves import CurveLogger

        run.define_metric("curves/*", step_metric="trainer/global_step")
        record = job.run(folder, CurveLogger(run), victim)
        # The data decides the metric, and a file of flips the rate.
        run.name = f"{record.dataset}-{record.attacker}-{record.defender}-{record.rate or 0:g}"
        run.config.update(record.model_dump(include=FLAT), allow_val_change=True)
        run.log(metrics(record))
        if record.status == "ok":
            _log_flips(run, folder / "flips.npz", record)
        run_folder, run_id = Path(run.dir).parent, run.id
        run.finish(exit_code=1 if record.status == "failed" else 0)
    # A job from the cache has no curves.
    _keep_one(run_folder, run_id, prefer_earlier=record.job_cached)
    return record


def _log_flips(run: Any, path: Path, record: Record) -> None:
    """A run's own files move with it. An artifact's are uploaded from where they were when it was made."""
    import wandb

    copy = Path(shutil.copyfile(path, Path(run.dir) / path.name))
    run.save(copy, base_path=run.dir, policy="end", glob=False)
    if record.edge_flips or record.feature_flips or record.new_nodes or record.label_flips:
        artifact = wandb.Artifact(f"flips-{run.id}", type="flips")
        if run.offline:
            artifact.add_reference(copy.absolute().as_uri(), name=path.name)
        else:
            artifact.add_file(str(copy), policy="immutable", skip_cache=True)
        run.log_artifact(artifact)


def track_report(report: Report, settings: dict[str, Any] | None, folder: Path) -> None:
    if not settings:
        return
    identity = f"summary {folder.resolve()}"
    with _run(settings, folder, identity, name=f"summary-{folder.name}", group=folder.name, job_type="summary") as run:
        import wandb

        logged: dict[str, Any] = {}
        for table in report.tables:
            header, *rows = table.text_rows()
            logged[key := f"tables/{table.name}"] = wandb.Table(columns=header, data=rows)
            if run.offline:
                # As a file of the run. Otherwise W&B also makes an artifact of it, staged in the user's home.
                logged[key].bind_to_run(run, key, run.step)
        for figure in report.figures:
            logged[f"figures/{figure.name}"] = wandb.Image(str(published(figure.path)), caption=figure.title)
        run.log(logged)
        run_folder, run_id = Path(run.dir).parent, run.id
        run.finish()
    _keep_one(run_folder, run_id)
