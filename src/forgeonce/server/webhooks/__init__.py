"""Deliveries from a forge."""
