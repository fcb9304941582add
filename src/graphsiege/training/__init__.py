"""Fitting a network to a graph with Lightning."""
