"""Records, flips files and the cache."""
