"""What a running audit shows: a bar on a terminal, and else a line for each search."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from tqdm import tqdm

log = logging.getLogger(__name__)
BAR = "{desc} | {n_fmt} of about {total_fmt} jobs |{bar}| {remaining} left"


class Progress:
    """The audit learns as it goes how many jobs it needs, so the total is that of the stages still to come."""

    def __init__(self, expected: int) -> None:
        # Without smoothing, the time left follows from the mean of all jobs so far, which differ much.
        self.bar = tqdm(total=expected, bar_format=BAR, leave=False, disable=None, smoothing=0, mininterval=0)

    @contextmanager
    def stage(self, expected: int) -> Iterator[None]:
        """Around jobs of which the total holds this many."""
        before = self.bar.n
        yield
        self.bar.total += self.bar.n - before - expected

    @contextmanager
    def job(self, description: str) -> Iterator[None]:
        if self.bar.disable:
            log.info("Running %s", description)
        else:
            self.bar.total = max(self.bar.total, self.bar.n + 1)
            self.bar.set_description_str(description)
        yield
        self.bar.update()

    def close(self) -> None:
        self.bar.close()
