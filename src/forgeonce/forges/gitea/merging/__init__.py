"""What leads to a merge: the `statuses` on a request's head, and the approvals and `merges` themselves."""
