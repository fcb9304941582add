"""One job from data to record."""
