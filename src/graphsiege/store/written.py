"""Which files in a folder are ours. They are listed with their hashes, so one that a user has changed is theirs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from graphsiege.errors import InputError
from graphsiege.store import unlisted
from graphsiege.store.atomic import write_text
from graphsiege.store.digests import digest
from graphsiege.store.manifest import MANIFEST_FILE, planned_jobs

Part = Literal["job", "report", "sweep"]
REPORT_FOLDERS = ("tables", "figures")


def list_file(folder: Path, part: Part) -> Path:
    return folder / f".{part}.sha256"


def save_list(folder: Path, part: Part, files: Iterable[tuple[Path, str]]) -> None:
    """Each file with its hash, in the format of `sha256sum`."""
    lines = sorted({f"{known}  {path.relative_to(folder).as_posix()}\n" for path, known in files})
    write_text(list_file(folder, part), "".join(lines))


def _is_plain_file_in(folder: Path, path: Path) -> bool:
    """A link is the user's, and a damaged list or manifest must not lead out of the folder."""
    return path.is_file() and not path.is_symlink() and ".." not in path.parts and path.is_relative_to(folder)


def _listed(folder: Path, part: Part) -> set[Path]:
    path = list_file(folder, part)
    if not path.is_file():
        return set()
    lines = (line.partition("  ") for line in path.read_text("utf-8", "replace").splitlines())
    files = [(folder / name, known) for known, _, name in lines]
    return {path} | {file for file, known in files if _is_plain_file_in(folder, file) and digest(file) == known}


def _of_report(folder: Path) -> set[Path]:
    if not (list_file(folder, "report").exists() or list_file(folder, "sweep").exists()):
        return unlisted.report_files(folder)
    drawn = {file for file in _listed(folder, "sweep") if file.relative_to(folder).parts[0] in REPORT_FOLDERS}
    return _listed(folder, "report") | drawn


def _of_sweep(folder: Path) -> set[Path]:
    files = _listed(folder, "sweep") | _of_report(folder)
    try:
        jobs = [job for job, _ in planned_jobs(folder) if job]
    except (InputError, FileNotFoundError, IsADirectoryError):
        return files
    return files.union([folder / MANIFEST_FILE], unlisted.audit_files(folder), *(written(job, "job") for job in jobs))


def written(folder: Path, part: Part) -> set[Path]:
    """The files of the job, report or sweep in `folder` that are as we left them. A sweep has jobs and a report."""
    if part == "job":
        files = _listed(folder, "job") or unlisted.job_files(folder)
    else:
        files = _of_report(folder) if part == "report" else _of_sweep(folder)
    return {file for file in files if _is_plain_file_in(folder, file)}
