"""Holding a policy's rules against a merge request. Pure.

`apply_rules` takes `both_sides` of one changed file, and tells which rules have a say in what. `edits`
compares the sides, and `walk` takes the rules down the changes. `request_rules` takes the request as a whole.
Both ways end in `checks`, and note the `reviewers` whose approval stands in for a rule.
"""
