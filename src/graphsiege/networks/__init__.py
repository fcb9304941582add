"""Layers and networks that hold all runs side by side."""
