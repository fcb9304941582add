"""What Hydra calls for each job."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from graphsiege.analysis.console import job_summary
from graphsiege.cli.config import build_job, complete, names_of
from graphsiege.cli.defaults import Config
from graphsiege.cli.effects import refuse_idle
from graphsiege.cli.exits import clean_exit
from graphsiege.cli.grids import Axes
from graphsiege.cli.tracking import tracked
from graphsiege.errors import GraphsiegeError, InputError
from graphsiege.store.failure import failed
from graphsiege.store.folder import replacing
from graphsiege.store.record import Record
from graphsiege.store.reuse import reusing


def unbuilt_record(config: Config, names: Mapping[str, str]) -> Record:
    """Of a config from which no job can be made."""
    rate = config["rate"]["value"]
    known = {"rate": rate if isinstance(rate, int | float) else None, "mode": str(config["mode"] or "poisoning")}
    return Record(status="failed", reason="the job did not finish", config=config, **known, **names)  # type: ignore[arg-type]


def save_failure(record: Record, folder: Path, error: Exception) -> Record:
    """For a job that could not record its own failure."""
    with replacing(folder, "job") as draft:
        record = failed(record, draft.path, error)
        record.save(draft.path)
    return record


def run_job(
    config: Config,
    names: Mapping[str, str],
    folder: Path,
    *,
    group: str | None = None,
    number: int = 0,
    asked: Axes | None = None,
) -> Record:
    """Settings that make no job end up in the saved record, like all else that goes wrong in one."""
    try:
        job = build_job(config, names, number)
    except Exception as error:
        return save_failure(unbuilt_record(config, names), folder, error)
    refuse_idle(asked or {}, [job])
    return tracked(job, folder, group)


def run_single_job(composed: DictConfig) -> None:
    hydra = HydraConfig.get()
    folder = Path(hydra.runtime.output_dir)
    # Hydra would put the whole command line in front of an error that passes through it.
    with clean_exit():
        asked = {key: [value] for key, _, value in (text.partition("=") for text in hydra.overrides.task)}
        if "launcher" in asked:
            raise InputError("launcher would have no effect, since it runs the jobs of a sweep; add -m")
        choices = hydra.runtime.choices
        record = run_job(complete(composed, choices), names_of(choices), folder, asked=asked)
        if record.status == "failed":
            raise GraphsiegeError(record.reason)
    print(job_summary(record))
    if record.job_cached:
        print("The job came from the cache.")
    print(f"Results are in {folder}")


@dataclass(frozen=True)
class SweepTask:
    """Runs a job of a sweep, perhaps in another process."""

    folder: Path
    """The sweep's, under which Hydra places each job."""
    results: Path
    """Where the jobs write: the same, or a draft."""
    command: str

    def __call__(self, composed: DictConfig) -> None:
        hydra = HydraConfig.get()
        folder = self.results / Path(hydra.runtime.output_dir).relative_to(self.folder)
        with reusing(self.command):
            choices = hydra.runtime.choices
            run_job(
                complete(composed, choices), names_of(choices), folder, group=self.folder.name, number=hydra.job.num
            )
