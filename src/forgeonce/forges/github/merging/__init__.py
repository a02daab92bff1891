"""What leads to a merge: the `statuses` on a request's head, and the approvals and `merges` themselves.

`check_results` lists a commit's checks, and `workflows` works out which jobs of Actions count.
`branch_rules` tells what the target branch requires.
"""
