"""The search that needs only a victim's scores."""

from graphsiege.attacks.probe.attacker import Probe

__all__ = ["Probe"]
