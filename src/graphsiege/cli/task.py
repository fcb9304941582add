"""What Hydra calls for each job."""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig

from graphsiege.analysis.console import job_summary
from graphsiege.cli.config import build_job, new_record
from graphsiege.cli.exits import clean_exit
from graphsiege.cli.tracking import tracked
from graphsiege.errors import GraphsiegeError
from graphsiege.store.failure import failed
from graphsiege.store.record import Record


def run_job(planned: Record, folder: Path, group: str | None, job_number: int = 0) -> Record:
    """Runs what the planned record's config describes. Whatever goes wrong ends up in the saved record."""
    try:
        job = build_job(planned, job_number)
        return tracked(lambda logger: job.run(folder, logger), planned, folder, group)
    except Exception as error:
        record = failed(planned, folder, error)
        record.save(folder)
        return record


def run_hydra_job(config: DictConfig) -> None:
    hydra = HydraConfig.get()
    folder, choices = Path(hydra.runtime.output_dir), hydra.runtime.choices
    if hydra.mode == RunMode.MULTIRUN:
        run_job(new_record(config, choices), folder, Path(hydra.sweep.dir).name, hydra.job.num)
        return
    # Hydra would put the whole command line in front of an error that passes through it.
    with clean_exit():
        record = run_job(new_record(config, choices), folder, None)
        if record.status == "failed":
            raise GraphsiegeError(record.reason)
    print(job_summary(record))
    print(f"Results are in {folder}")
