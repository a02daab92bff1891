"""Holding a policy's rules against a merge request. Pure.

`apply_rules` takes one changed file, and `request_rules` the request as a whole. Both make `checks`, and
note the `reviewers` whose approval stands in for a rule.
"""
