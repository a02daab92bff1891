"""Everything that a review waits for before it can think: the forge, the configured linters and the base.

`gather` runs them side by side. `configured_reports` runs what the policy files name, `baselines` finds out
what the base had, and `linted_base` has the linters run there.
"""
