"""Hydra's launchers give up a whole sweep when one job's process dies. Here only that job fails."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from dataclasses import fields
from itertools import groupby
from typing import Any

from hydra.core.singleton import Singleton
from hydra.core.utils import JobReturn

from graphsiege.errors import GraphsiegeError

# SLURM's default limit is 1,001.
LARGEST_ARRAY = 1000
Overrides = list[str]
Failures = dict[int, Exception]


def launch(launcher: Any, jobs: list[Overrides], is_done: Callable[[int], bool]) -> Failures:
    """Runs all jobs. Returns, by their numbers, the errors that jobs could not record themselves."""
    plugin = type(launcher).__module__
    if "submitit" in plugin:
        return _in_arrays(launcher, jobs)
    if "joblib" in plugin:
        return _in_workers(launcher, jobs, is_done)
    return _errors(enumerate(launcher.launch(jobs, initial_job_idx=0)))


def _errors(results: Iterable[tuple[int, JobReturn]]) -> Failures:
    errors: Failures = {}
    for number, result in results:
        try:
            _ = result.return_value
        except Exception as error:
            errors[number] = error
    return errors


def _stretches(numbers: list[int]) -> Iterator[list[int]]:
    """Without gaps, since a launcher numbers its jobs one by one from the first."""
    for _, stretch in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        yield [number for _, number in stretch]


def _in_workers(launcher: Any, jobs: list[Overrides], is_done: Callable[[int], bool]) -> Failures:
    import joblib

    failures: Failures = {}
    workers = joblib.effective_n_jobs(launcher.joblib["n_jobs"])

    def survives(numbers: list[int]) -> bool:
        try:
            for stretch in _stretches(numbers):
                results = launcher.launch([jobs[number] for number in stretch], initial_job_idx=stretch[0])
                failures.update(_errors(zip(stretch, results, strict=True)))
        except (BrokenExecutor, SystemExit):
            # With one worker, joblib runs the jobs in this process, so it is the command that was told to end.
            if workers == 1:
                raise
            return False
        return True

    waiting = list(range(len(jobs)))
    while not survives(waiting):
        # One death stops all workers, so each job that was running gets a try alone.
        unfinished = [number for number in waiting if not is_done(number)]
        running, waiting = unfinished[:workers], unfinished[workers:]
        for number in running:
            if not survives([number]):
                failures[number] = GraphsiegeError("its process was killed, most likely for lack of memory")
    return failures


def _executor(launcher: Any) -> Any:
    """As the launcher makes it. The launcher itself stops waiting at the first task that fails."""
    import submitit
    from hydra_plugins.hydra_submitit_launcher.config import BaseQueueConf

    cluster, common = launcher._EXECUTOR, {field.name for field in fields(BaseQueueConf)}
    settings = {name if name in common else f"{cluster}_{name}": value for name, value in launcher.params.items()}
    at_start = {name: settings.pop(name) for name in ["slurm_max_num_timeout"] if name in settings}
    try:
        executor = submitit.AutoExecutor(settings.pop("submitit_folder"), cluster, **at_start)
    except RuntimeError as error:
        raise GraphsiegeError(f"the launcher cannot start: {error}") from None
    executor.update_parameters(**settings)
    return executor


def _in_arrays(launcher: Any, jobs: list[Overrides]) -> Failures:
    from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

    executor, state = _executor(launcher), Singleton.get_state()
    failures: Failures = {}
    for first in range(0, len(jobs), LARGEST_ARRAY):
        numbers = range(len(jobs))[first : first + LARGEST_ARRAY]
        calls = [(jobs[number], "hydra.sweep.dir", number, f"job_id_for_{number}", state) for number in numbers]
        try:
            tasks = executor.map_array(launcher, *zip(*calls, strict=True))
        except (FailedJobError, FailedSubmissionError) as error:
            raise GraphsiegeError(f"the cluster did not take the jobs: {str(error).strip()}") from None
        for number, task in zip(numbers, tasks, strict=True):
            try:
                failures |= _errors([(number, task.result())])
            except UncompletedJobError:
                causes = "it ran out of time or memory, or was cancelled; see hydra.launcher.timeout_min and .mem_gb"
                failures[number] = GraphsiegeError(f"{causes}, and the logs in {executor.folder.parent}")
            except KeyboardInterrupt:
                _cancel(tasks)
                raise
    return failures


def _cancel(tasks: list[Any]) -> None:
    for task in tasks:
        with suppress(Exception):
            task.cancel(check=False)
