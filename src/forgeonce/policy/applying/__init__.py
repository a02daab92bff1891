"""Holding a policy's rules against a merge request. Pure.

`apply_rules` takes one changed file's `contents`, and tells which rules have a say in what. `edits` compares
the two sides, and `walk` takes the rules down the changes. `request_rules` takes the request as a whole.
Both ways end in `checks`, and note the `reviewers` whose approval stands in for a rule.
"""
