"""Trying a policy out with no forge: `local` makes the evidence, for `cases` or to `explain` a branch."""
