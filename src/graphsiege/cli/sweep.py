"""A sweep from its arguments to its report."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from graphsiege.analysis.specs import Views
from graphsiege.cli.arguments import is_left_unset
from graphsiege.cli.audit import run_audit
from graphsiege.cli.composed import ComposedOnce
from graphsiege.cli.config import build_job, complete, names_of
from graphsiege.cli.effects import BUDGET_KEYS, own_budget, refuse_idle
from graphsiege.cli.grids import Axes, Point, expand
from graphsiege.cli.job_bar import job_bar
from graphsiege.cli.launchers import launch
from graphsiege.cli.task import SweepTask, save_failure, unbuilt_record
from graphsiege.cli.tracking import track_report
from graphsiege.errors import GraphsiegeError, InputError, describe
from graphsiege.progress import progress
from graphsiege.store.folder import Draft, replacing, require_room
from graphsiege.store.manifest import Entry, save_manifest
from graphsiege.store.record import RESULT_FILE, Record
from graphsiege.store.written import written

if TYPE_CHECKING:
    from graphsiege.analysis.report import Report
    from graphsiege.pipeline.job import Job


def _overrides(point: Point) -> list[str]:
    return [text for key, value in point.items() if not is_left_unset(text := f"{key}={value}")]


def _has_needless_budget(job: Job) -> bool:
    return own_budget(job) is not None and (job.attack.rate, job.attack.budget) != (None, None)


@dataclass(frozen=True)
class Planned:
    point: Point
    folder: Path
    """Relative to the sweep's."""
    record: Record
    job: Job | None
    """None if its settings make no job. The record then says why."""


class Sweep:
    def __init__(self, context: HydraContext, config: DictConfig) -> None:
        self.loader, self.config = ComposedOnce(context.config_loader), config
        self.context = replace(context, config_loader=self.loader)  # type: ignore[arg-type]
        self.folder = Path(config.hydra.sweep.dir)

    def run(self, arguments: list[str]) -> None:
        asked = self._axes(arguments)
        if "audit" in self.config:
            run_audit(asked, self.job, self.folder)
            return
        experiment: Any = OmegaConf.to_container(self.config.experiment)
        # A mistake in a table or figure should not wait until all jobs have run.
        Views(tables=experiment["tables"], figures=experiment["figures"])
        points, slow = expand(experiment, asked)
        # Making every job first finds a misspelt or useless setting before any of them starts.
        planned = self._plan(points)
        self._check(planned, asked)
        not_run = {"reason": "slow; experiment.include_slow=true runs it"}
        left_out: list[Entry] = [(None, each.record.model_copy(update=not_run)) for each in self._plan(slow)]
        with self._results(planned) as results:
            self._launch(planned, left_out, results.path)
            report = _report(results.path)
        self._finish(report, results)

    def job(self, point: Point) -> Job:
        composed = self._compose(point)
        choices = composed.hydra.runtime.choices
        return build_job(complete(composed, choices), names_of(choices))

    def _axes(self, arguments: list[str]) -> Axes:
        axes: Axes = {}
        for override in OverridesParser.create(config_loader=self.loader.loader).parse_overrides(arguments):
            key = override.get_key_element()
            if not override.is_sweep_override():
                axes[key] = [override.get_value_element_as_str()]
            elif override.is_discrete_sweep():
                axes[key] = list(dict.fromkeys(override.sweep_string_iterator()))
            else:
                raise InputError(f"{override.input_line}: a sweep needs a list or a range of values")
        # Experiments sweep `rate.value`, which would otherwise win over a preset.
        if rates := axes.pop("rate", None) or axes.get("rate.value"):
            axes["rate.value"] = list(dict.fromkeys(map(self._rate_value, rates)))
        return axes

    def _rate_value(self, text: str) -> str:
        """A list may mix numbers and presets."""
        is_preset = text != "null" and text.strip("'")[:1].isalpha()
        return str(self._compose({"rate": text}).rate.value) if is_preset else text

    def _compose(self, point: Point) -> DictConfig:
        return self.loader.load_sweep_config(self.config, _overrides(point))

    def _plan(self, points: list[Point]) -> list[Planned]:
        """An attack that takes no rate runs once, whatever rates the others get."""
        # All are composed first, so that a misspelt option does not wait for PyTorch to load.
        with progress("Reading configs", len(points), "job") as bar:
            for point in points:
                self.loader.keep(_overrides(point), self._compose(point))
                bar.update()
        planned: dict[frozenset, Planned] = {}
        with progress("Checking settings", len(points), "job") as bar:
            for point in points:
                each = self._planned(point, len(planned))
                if each.job and _has_needless_budget(each.job):
                    each = self._planned(point | dict.fromkeys(BUDGET_KEYS, "null"), len(planned))
                planned.setdefault(frozenset(each.point.items()), each)
                bar.update()
        return list(planned.values())

    def _planned(self, point: Point, number: int) -> Planned:
        composed = self._compose(point)
        self.loader.keep(_overrides(point), composed)
        composed.hydra.job.num = composed.hydra.job.id = number
        choices = composed.hydra.runtime.choices
        config, names = complete(composed, choices), names_of(choices)
        folder = Path(str(composed.hydra.sweep.subdir))
        try:
            job = build_job(config, names)
        except Exception as error:
            record = unbuilt_record(config, names).model_copy(update={"reason": describe(error)})
            return Planned(point, folder, record, None)
        return Planned(point, folder, job.planned_record(), job)

    def _check(self, planned: list[Planned], asked: Axes) -> None:
        if not planned:
            raise InputError("no job of the experiment matches these overrides")
        jobs = [each.job for each in planned if each.job]
        if not jobs:
            raise InputError(planned[0].record.reason)
        refuse_idle(asked, jobs)
        folders = {each.folder for each in planned}
        if len(folders) < len(planned) or any(folder.is_absolute() or ".." in folder.parts for folder in folders):
            raise InputError("hydra.sweep.subdir must give each job a folder of its own inside the sweep's")
        require_room(self.folder, "sweep")
        for folder in folders:
            require_room(self.folder / folder, "job")

    @contextmanager
    def _results(self, planned: list[Planned]) -> Iterator[Draft]:
        """Jobs appear in the folder one by one, unless there are earlier results, which stay until all have run."""
        has_jobs = any((self.folder / each.folder / RESULT_FILE).exists() for each in planned)
        if not has_jobs and not written(self.folder.resolve(), "sweep"):
            yield Draft(self.folder, published=True)
            return
        inputs = {path for each in planned if each.job for path in each.job.inputs()}
        with replacing(self.folder, "sweep", inputs) as draft:
            yield draft

    def _launch(self, planned: list[Planned], left_out: list[Entry], results: Path) -> None:
        save_manifest(results, [*((each.folder, each.record) for each in planned), *left_out])
        # Hydra's own way to make a path absolute, which follows no link.
        task = SweepTask(Path(os.path.abspath(self.folder)), results.absolute(), uuid.uuid4().hex)  # noqa: PTH100
        launcher = Plugins.instance().instantiate_launcher(self.context, task, self.config)

        def is_done(number: int) -> bool:
            return (results / planned[number].folder / RESULT_FILE).exists()

        with job_bar(len(planned), is_done):
            errors = launch(launcher, [_overrides(each.point) for each in planned], is_done)
        for number, error in errors.items():
            if not is_done(number):
                save_failure(planned[number].record, results / planned[number].folder, error)

    def _finish(self, report: Report, results: Draft) -> None:
        print(report.console_text(), end="")
        ran = [row.record for row in report.rows if row.folder]
        failures = Counter(record.reason for record in ran if record.status == "failed")
        if len(failures) == 1 and failures.total() == len(ran):
            raise GraphsiegeError(*failures)
        print(f"{sum(record.job_cached for record in ran)} of {len(ran)} jobs came from the cache.")
        if results.path.exists():
            print(f"The report is {results.path / 'report.html'}")
        if results.published:
            track_report(report, ran[0].config["logger"], self.folder)
        if failures:
            reasons = "\n".join(f"{count} of {len(ran)} jobs failed: {why}" for why, count in failures.items())
            raise GraphsiegeError(reasons)


def _report(folder: Path) -> Report:
    from graphsiege.analysis.report import write_report

    with replacing(folder, "report") as draft:
        return write_report([folder], draft.path)
