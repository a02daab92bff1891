"""Findings in output that was meant for a terminal."""
