"""Refusing work that cannot fit, before it starts."""

import psutil
import torch

from graphsiege.errors import TooLarge
from graphsiege.numerics.memory_limits import room_under_limits

# Entries in one block of a matrix that is worked through piece by piece.
BLOCK_ENTRIES = 2**22


def block_rows(width: int) -> int:
    return max(1, BLOCK_ENTRIES // max(1, width))


def available_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        free, _ = torch.cuda.mem_get_info(device)
        return free + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return max(0, min([psutil.virtual_memory().available, *room_under_limits()]))


def require_memory(needed: float, device: torch.device, method: str, instead: str) -> None:
    """Raise `TooLarge` unless `needed` bytes are free. `instead` names what would fit."""
    available = available_bytes(device)
    if needed > available:
        raise TooLarge(
            f"{method} needs about {needed / 1e9:,.1f} GB for this graph, and {available / 1e9:,.1f} GB "
            f"are free on {device.type}; {instead}"
        )
