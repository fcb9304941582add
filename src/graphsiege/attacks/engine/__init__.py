"""Closed-form scores for every possible flip, and the searches that use them."""
