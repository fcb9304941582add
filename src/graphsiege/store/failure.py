"""Turning the end of a job, good or bad, into its record."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphsiege.errors import NotApplicable, describe, is_expected
from graphsiege.store.atomic import write_text
from graphsiege.store.record import Record


def record_failure(record: Record, folder: Path, error: Exception) -> None:
    if isinstance(error.__context__, KeyboardInterrupt):
        # A clean-up that Ctrl-C has upset is no failure of the job, and must not let the sweep go on.
        raise KeyboardInterrupt
    record.status = "not_applicable" if isinstance(error, NotApplicable) else "failed"
    record.reason = describe(error)
    if not is_expected(error):
        write_text(folder / "error.log", "".join(traceback.format_exception(error)))
        record.reason += f"\nThe traceback is in {folder / 'error.log'}"
    record.save(folder)


@contextmanager
def recorded(record: Record, folder: Path) -> Iterator[None]:
    """Saves the record after the block. An error goes into it and no further, so that a sweep carries on."""
    try:
        yield
    except Exception as error:
        record_failure(record, folder, error)
    else:
        record.status, record.reason = "ok", None
        record.save(folder)
