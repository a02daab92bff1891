"""Reading comments: the `listing` of one pull request, and the `archive` of many."""
