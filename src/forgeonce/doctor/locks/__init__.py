"""Proof that a CI job is the only one that writes to its merge request."""
