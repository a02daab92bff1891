"""What to write on the merge request. Pure.

The `planner` compares the `desired` review with the `observed` one, and `closing` says which threads must
stay. A comment's `marker` and `provenance` are all that one run leaves to the next.
"""
