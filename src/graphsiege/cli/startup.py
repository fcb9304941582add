"""Loading PyTorch and Lightning, which is most of a short command's time."""

import ctypes
import gc
import importlib
import platform
from functools import cache

# From glibc's malloc.h, and the largest threshold that it takes.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
LARGEST_POOLED_BYTES = 2**25
KEPT_FREE_BYTES = 2**28


def _keep_freed_memory() -> None:
    """By default glibc hands each step's tensors back to the system, and the next step waits for fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, LARGEST_POOLED_BYTES)
        libc.mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES)


@cache
def load_pipeline() -> None:
    """Their objects live as long as the process, so the garbage collector is kept from walking them again and again."""
    _keep_freed_memory()
    gc.disable()
    try:
        importlib.import_module("graphsiege.pipeline.job")
        gc.freeze()
    finally:
        gc.enable()
