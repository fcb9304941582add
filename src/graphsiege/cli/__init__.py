"""Hydra entry point, sweeps and W&B."""
