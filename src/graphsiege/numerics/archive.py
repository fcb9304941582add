"""Reading NumPy archives, which users supply and may have damaged."""

import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from graphsiege.errors import InputError


@contextmanager
def open_npz(path: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """The arrays of an .npz file, never unpickled. What goes wrong inside the block is blamed on the file."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            yield arrays
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise InputError(f"{path} is truncated, damaged or not an .npz file") from None
    except (KeyError, ValueError, TypeError, IndexError, OSError) as error:
        reason = error.args[0] if isinstance(error, KeyError) else error
        raise InputError(f"{path}: {reason}") from None
