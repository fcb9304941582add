"""`sweep.json`: the jobs that a sweep planned, so that a report can show the ones that never finished."""

import json
from pathlib import Path

from graphsiege.errors import InputError
from graphsiege.store.atomic import write_text
from graphsiege.store.drafts import find
from graphsiege.store.record import RESULT_FILE, Record, job_folders

MANIFEST_FILE = "sweep.json"
Entry = tuple[Path | None, Record]


def save_manifest(sweep: Path, planned: list[Entry]) -> None:
    """Each job's folder, relative to the sweep's, or None if it is left out, and its record before it runs."""
    jobs = [{"folder": folder and folder.as_posix(), "record": record.model_dump()} for folder, record in planned]
    write_text(sweep / MANIFEST_FILE, json.dumps({"format_version": 1, "jobs": jobs}))


def planned_jobs(sweep: Path) -> list[Entry]:
    try:
        jobs = json.loads((sweep / MANIFEST_FILE).read_bytes())["jobs"]
        return [(job["folder"] and sweep / job["folder"], Record(**job["record"])) for job in jobs]
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{sweep / MANIFEST_FILE} is damaged; delete it to use the jobs' own records") from None


def load_jobs(root: Path) -> list[Entry]:
    """All jobs at or under `root`. One without a result has no folder, and the record that it was planned with.

    Inside a sweep's folder only the jobs of its latest launch count.
    """
    sweeps = sorted(path.parent for path in find(root, MANIFEST_FILE))
    jobs: list[Entry] = []
    for folder, record in (entry for sweep in sweeps for entry in planned_jobs(sweep)):
        done = folder is not None and (folder / RESULT_FILE).exists()
        jobs.append((folder, Record.load(folder)) if folder and done else (None, record))
    loose = (folder for folder in job_folders(root) if not any(folder.is_relative_to(sweep) for sweep in sweeps))
    jobs += [(folder, Record.load(folder)) for folder in loose]
    if not jobs:
        raise InputError(f"there is no {RESULT_FILE} in or under {root}")
    return jobs
