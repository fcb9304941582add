"""Turning a job's error into its record, so that a sweep carries on."""

import traceback
from pathlib import Path

from graphsiege.errors import NotApplicable, describe, is_expected
from graphsiege.store.atomic import write_text
from graphsiege.store.drafts import published
from graphsiege.store.record import Record

ERROR_FILE = "error.log"


def failed(record: Record, folder: Path, error: Exception) -> Record:
    """The record with the error as its status and reason. An unexpected error leaves its traceback in the folder."""
    if isinstance(error.__context__, KeyboardInterrupt):
        # A clean-up that Ctrl-C has upset is no failure of the job, and must not let the sweep go on.
        raise KeyboardInterrupt
    status, reason = "not_applicable" if isinstance(error, NotApplicable) else "failed", describe(error)
    if not is_expected(error):
        write_text(folder / ERROR_FILE, "".join(traceback.format_exception(error)))
        reason += f"\nThe traceback is in {published(folder) / ERROR_FILE}"
    return record.model_copy(update={"status": status, "reason": reason})
