"""`experiment=audit`: the command line describes one job, and the audit varies it."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from graphsiege.cli.effects import refuse_idle
from graphsiege.cli.exits import ThresholdMissed
from graphsiege.cli.grids import Axes, Point, points
from graphsiege.cli.startup import load_pipeline
from graphsiege.cli.tracking import track_report
from graphsiege.errors import GraphsiegeError, InputError

if TYPE_CHECKING:
    from graphsiege.analysis.report import Report
    from graphsiege.pipeline.job import Job


def run_audit(asked: Axes, job_of: Callable[[Point], Job], folder: Path) -> None:
    """`rate` and `attacker` may be lists."""
    load_pipeline()
    from graphsiege.cli.audit_jobs import CommandLine, is_about
    from graphsiege.pipeline.audit import AuditSettings
    from graphsiege.pipeline.audit.runner import Audit

    asked = dict(asked)
    rates = asked.pop("rate.value", None)
    names = [name for name in asked.pop("attacker", []) if name != "none"]
    typed = _one_point(asked)
    if not names and (tweaks := [key for key in typed if is_about(key, "attacker")]):
        raise InputError(f"{tweaks[0]} needs attacker=NAME, since the audit would choose its attackers itself")
    job = job_of({key: value for key, value in typed.items() if not is_about(key, "attacker")} | {"attacker": "none"})
    named = {name: job_of(typed | {"attacker": name}) for name in names}
    refuse_idle(asked, [job, *named.values()])
    values: dict[str, Any] = {key: value for key, value in job.config["audit"].items() if key != "_target_"}
    if rates:
        if values["rates"]:
            raise InputError("give rate or audit.rates, not both")
        values["rates"] = rates
    settings = AuditSettings(**values)
    audit = Audit(job, settings, {name: each.attack.attacker for name, each in named.items()})
    try:
        report = audit.run(folder, CommandLine(job, named, typed, folder))
    finally:
        if audit.report and audit.folder.exists():
            cached = sum(row.record.job_cached for row in audit.report.rows)
            print(f"{cached} of {len(audit.report.rows)} jobs came from the cache.\n")
            print(f"{audit.report.console_text()}The report is {audit.folder / 'report.html'}")
    if audit.folder == folder:
        track_report(report, job.config["logger"], folder)
    _exit(report, job.names.defender)


def _one_point(asked: Axes) -> Point:
    if swept := [key for key, values in asked.items() if len(values) > 1]:
        raise InputError(f"an audit is of one model on one graph, so {swept[0]} takes one value")
    (typed,) = points(asked)
    # Each job follows from the last, so there is one process, which uses all cores by itself.
    if typed.pop("launcher", None) == "slurm":
        raise InputError("an audit is one process; leave out launcher=slurm, and start it with srun or sbatch")
    return typed


def _exit(report: Report, model: str) -> None:
    verdict = report.verdict
    assert verdict
    failed = [row.record for row in report.rows if row.status == "failed" and row.record.defender == model]
    if failed and verdict.status != "fail":
        raise GraphsiegeError(f"{len(failed)} of {len(report.rows)} jobs failed: {failed[0].reason}")
    if verdict.threshold_missed:
        raise ThresholdMissed(verdict.threshold_missed)
