"""Comments on pull requests: one `review`, with its `review_comments`, and the `archive` of many."""
