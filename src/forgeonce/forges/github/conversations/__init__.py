"""Comments on pull requests: one `review`, with its `listing` and `updates`, and the `archive` of many."""
