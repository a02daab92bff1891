"""Creating a repository and pushing to it, once.

`engine` keeps all the publications of a state folder, in the `ledger`. `driver` takes one of them forward,
with `pushing` for its push. `next_step` decides for the driver, within the statuses of `lifecycle`.
"""
