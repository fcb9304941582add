"""Attackers that learn a policy from the victim's answers alone."""
