"""Loading PyTorch and Lightning, which is most of a short command's time."""

import gc
import importlib
from functools import cache


@cache
def load_pipeline() -> None:
    """Their objects live as long as the process, so the garbage collector is kept from walking them again and again."""
    gc.disable()
    try:
        importlib.import_module("graphsiege.pipeline.job")
        gc.freeze()
    finally:
        gc.enable()
