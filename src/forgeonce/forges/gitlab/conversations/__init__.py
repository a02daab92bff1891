"""Comments on merge requests: one `review`, and the `archive` of many. Both read `discussions`.

A review also reads the `request_diff`, and counts the comments of the bot's `predecessors` as its own.
"""
