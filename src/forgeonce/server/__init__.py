"""`forgeonce serve`: one process that reconciles on webhooks and serves the publication API.

`process` takes the `state_lock`, opens the `accounts` that the `configuration` calls for, and then runs
`http` and `reviews` side by side. `health`, `audit`, `logs` and `metrics` tell the operator how that goes.
`permits` limits what a plan may ask of the server. What differs between forges comes from their `Spec`.
"""
