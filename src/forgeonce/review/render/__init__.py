"""The text that a review publishes. Pure."""
