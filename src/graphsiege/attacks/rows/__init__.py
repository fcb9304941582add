"""The search over rows of features that `inject` and `shift` share."""
