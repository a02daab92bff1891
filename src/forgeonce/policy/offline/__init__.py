"""Trying a policy out with no forge."""
