"""The canonical graph, its split, flips, and sparse products."""
