"""Timings and accuracies beside peers, and the dense references that the tests also use."""
