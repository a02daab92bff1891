"""Sending requests, and what became of each write."""
