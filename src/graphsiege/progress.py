"""The progress bar of a long step."""

from tqdm import tqdm


def progress(name: str, total: int, unit: str = "flip", delay: float = 0) -> tqdm:
    """Shown on a terminal only, after `delay` seconds, and cleared when done."""
    return tqdm(desc=name, total=total, unit=unit, leave=False, disable=None, delay=delay)
