"""The checks on a commit, and the branch rules that ask for them.

`results` lists them, `workflows` works out which jobs of Actions count, and `statuses` puts the two together.
"""
