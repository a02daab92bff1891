"""Trying a policy out with no forge.

`local_evidence` stands in for the forge's reads, to run test `cases`, `explain` a branch or `replay` history.
The last two read their files from a `clone`.
"""
