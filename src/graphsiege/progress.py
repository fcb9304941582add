"""The progress bar of a long step."""

from tqdm import tqdm


def progress(name: str, total: int, unit: str = "flip") -> tqdm:
    """Shown on a terminal only, and cleared when done."""
    return tqdm(desc=name, total=total, unit=unit, leave=False, disable=None)
