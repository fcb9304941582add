"""Poisoning attacks and defenses for graph neural networks."""
