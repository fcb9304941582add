"""A sweep from its arguments to its report."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.types import HydraContext, TaskFunction
from hydra.utils import get_method
from omegaconf import DictConfig, OmegaConf

from graphsiege.analysis.specs import Views
from graphsiege.cli.arguments import is_left_unset
from graphsiege.cli.composed import ComposedOnce
from graphsiege.cli.config import new_record
from graphsiege.cli.exits import ThresholdMissed
from graphsiege.cli.grids import Axes, Point, expand
from graphsiege.errors import GraphsiegeError, InputError
from graphsiege.store.audit_file import AUDIT_FILE
from graphsiege.store.manifest import Entry, save_manifest
from graphsiege.store.record import Record, clear_job

# An experiment's own way to list its jobs: given the command line, a job's record, and the sweep's folder.
Planner = Callable[[Axes, Callable[[Point], Record], Path], list[Point]]


def _overrides(point: Point) -> list[str]:
    return [text for key, value in point.items() if not is_left_unset(text := f"{key}={value}")]


class Sweep:
    def __init__(self, context: HydraContext, task: TaskFunction, config: DictConfig) -> None:
        self.loader, self.config = ComposedOnce(context.config_loader), config
        context = replace(context, config_loader=self.loader)  # type: ignore[arg-type]
        self.launcher = Plugins.instance().instantiate_launcher(context, task, config)
        self.folder = Path(config.hydra.sweep.dir)

    def run(self, arguments: list[str]) -> None:
        asked = self._axes(arguments)
        experiment: Any = OmegaConf.to_container(self.config.experiment)
        # A mistake in a table or figure should not wait until all jobs have run.
        Views(tables=experiment["tables"], figures=experiment["figures"])
        (self.folder / AUDIT_FILE).unlink(missing_ok=True)
        if experiment["planner"]:
            planner: Planner = get_method(experiment["planner"])
            jobs, left_out = planner(asked, lambda point: self._planned(point)[1], self.folder), list[Point]()
        else:
            jobs, left_out = expand(experiment, asked)
        if not jobs:
            raise InputError("no job of the experiment matches these overrides")
        # Composing every job first finds a misspelt option before any of them starts.
        planned = [self._planned(point, number) for number, point in enumerate(jobs)]
        for point in left_out:
            _, record = self._planned(point)
            planned.append((None, record.model_copy(update={"reason": "slow; experiment.include_slow=true runs it"})))
        inputs = [record.config["attacker"].get("path") for _, record in planned]
        for folder, _ in planned:
            if folder is not None:
                clear_job(self.folder / folder, inputs)
        save_manifest(self.folder, planned)
        for result in self.launcher.launch([_overrides(point) for point in jobs], initial_job_idx=0):
            # Raises what a launcher caught outside the job's own handling.
            _ = result.return_value
        self._finish()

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
        if presets := axes.pop("rate", None):
            axes["rate.value"] = [str(self._compose({"rate": name}).rate.value) for name in presets]
        return axes

    def _compose(self, point: Point) -> DictConfig:
        return self.loader.load_sweep_config(self.config, _overrides(point))

    def _planned(self, point: Point, number: int = 0) -> Entry:
        config = self._compose(point)
        self.loader.keep(_overrides(point), config)
        config.hydra.job.num = config.hydra.job.id = number
        settings = OmegaConf.masked_copy(config, [str(key) for key in config if key != "hydra"])
        return Path(str(config.hydra.sweep.subdir)), new_record(settings, config.hydra.runtime.choices)

    def _finish(self) -> None:
        from graphsiege.analysis.report import write_report
        from graphsiege.cli.tracking import track_report

        report = write_report([self.folder], self.folder)
        print(report.console_text(), end="")
        failures = Counter(row.record.reason for row in report.rows if row.status == "failed")
        if len(failures) == 1 and failures.total() == len(report.rows):
            raise GraphsiegeError(*failures)
        print(f"The report is {self.folder / 'report.html'}")
        track_report(report, report.rows[0].record.config["logger"], self.folder)
        if failures:
            reasons = "\n".join(f"{count} of {len(report.rows)} jobs failed: {why}" for why, count in failures.items())
            raise GraphsiegeError(reasons)
        if report.verdict and report.verdict.threshold_missed:
            raise ThresholdMissed(report.verdict.threshold_missed)
