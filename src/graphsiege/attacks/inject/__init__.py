"""The attacker who adds nodes."""

from graphsiege.attacks.inject.attacker import Inject

__all__ = ["Inject"]
