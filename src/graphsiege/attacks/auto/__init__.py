"""The worst of several attacks, as the real defender judges them."""

from graphsiege.attacks.auto.attacker import Auto

__all__ = ["Auto"]
