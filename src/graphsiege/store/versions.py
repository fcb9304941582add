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
)


def _commit() -> str | None:
    """Of the checkout that the package runs from, marked if it has changes."""
    root = Path(__file__).parents[3]
    if not (root / ".git").exists():
        return None

    def git(*arguments: str) -> str:
        # A git that is stopped while it holds a lock would leave it in the user's checkout.
        command = ["git", "--no-optional-locks", "-C", str(root), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()

    try:
        commit, changes = git("rev-parse", "HEAD"), git("status", "--porcelain", "--untracked-files=no")
    except FileNotFoundError:
        return None
    return f"{commit}-dirty" if changes else commit or None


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
