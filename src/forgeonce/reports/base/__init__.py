"""Runs a change's linters on its base, without touching the checkout.

`order` holds what is asked and answered, and starts the `worker`, a process of its own. That one gets the
commit from `repository`, adds the checkout's untracked things by `borrowing` and the change's
`lint_settings`, and runs each linter in the `surroundings` that it had, unless the `cache` has its report.
"""
