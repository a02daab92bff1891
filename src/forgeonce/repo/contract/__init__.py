"""The HTTP contract for publications."""
