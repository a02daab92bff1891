"""Publishing a review: observe, plan, apply, and observe again."""
