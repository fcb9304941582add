"""Readers, downloads, splits and the generated graph."""
