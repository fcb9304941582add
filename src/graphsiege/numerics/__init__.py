"""Sparse algebra, random numbers, memory estimates and archives. Nothing here knows what a graph is."""
