"""The attack that knows the defender."""
