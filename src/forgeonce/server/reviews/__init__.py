"""Keeping merge requests reviewed."""
