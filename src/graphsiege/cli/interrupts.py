"""Making sure that Ctrl-C ends a command."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def noticing_ctrl_c() -> Iterator[None]:
    """After Ctrl-C the block ends as interrupted, also if a library's clean-up has raised something else."""
    pressed: list[bool] = []
    repeats: list[threading.Timer] = []

    def interrupt(*_: object) -> None:
        pressed.append(True)
        raise KeyboardInterrupt

    def repeat_if_lost(event: Any) -> None:
        """Python drops an interrupt that lands in a destructor, so it is sent again once that has returned."""
        if event.exc_type is not KeyboardInterrupt:
            return hook(event)
        repeats.append(threading.Timer(0.05, _thread.interrupt_main))
        return repeats[-1].start()

    before = signal.signal(signal.SIGINT, interrupt)
    hook, sys.unraisablehook = sys.unraisablehook, repeat_if_lost
    try:
        yield
    finally:
        for timer in repeats:
            timer.cancel()
        sys.unraisablehook = hook
        signal.signal(signal.SIGINT, before)
        if pressed:
            raise KeyboardInterrupt
