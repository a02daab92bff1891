"""`forgeonce doctor`: what a set-up can and cannot guarantee.

`diagnosis` gathers the report from the forge, the policy and the CI system. `live_check` adds `--live`.
"""
