"""A sweep's progress bar. It watches the jobs' folders, since the jobs may run in other processes or machines."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Event, Thread

from tqdm.contrib.logging import logging_redirect_tqdm

from graphsiege.progress import progress

SECONDS_BETWEEN_LOOKS = 1.0


@contextmanager
def job_bar(total: int, is_done: Callable[[int], bool]) -> Iterator[None]:
    bar, ended = progress("Sweep", total, "job"), Event()

    def watch() -> None:
        waiting = list(range(total))
        while not bar.disable and not ended.wait(SECONDS_BETWEEN_LOOKS):
            waiting = [number for number in waiting if not is_done(number)]
            bar.n = total - len(waiting)
            bar.refresh()

    watcher = Thread(target=watch, daemon=True)
    with bar, logging_redirect_tqdm([logging.getLogger("graphsiege")]):
        watcher.start()
        try:
            yield
        finally:
            ended.set()
            watcher.join()
