"""Forges to test against, and the means to disturb them."""
