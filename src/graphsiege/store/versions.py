"""What produced a result."""

import importlib.metadata
import platform
import subprocess
from functools import cache
from pathlib import Path

import torch

PACKAGES = (
    "graphsiege",
    "torch",
    "torch-geometric",
    "pytorch-lightning",
    "torchmetrics",
    "numpy",
    "scipy",
    "scikit-learn",
    "networkx",
)


def _commit() -> str | None:
    """Of the checkout that the package runs from, marked if it has changes."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():
        return None
    command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip() or None
    except FileNotFoundError:
        return None


@cache
def libraries() -> dict[str, str]:
    """The versions of all that can change a result, beside our own code."""
    return {name: importlib.metadata.version(name) for name in PACKAGES} | {"python": platform.python_version()}


@cache
def _software() -> dict[str, str | None]:
    return {**libraries(), "commit": _commit()}


def versions(device: torch.device) -> dict[str, object]:
    name = torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"
    return {**_software(), "device": name, "threads": torch.get_num_threads()}
