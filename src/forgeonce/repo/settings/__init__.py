"""A published repository's topics, labels, access, variables, merge methods, webhooks and protection.

`wanted` is the plan's `settings`. `due_writes` compares them with what a forge shows, and `applying` does the
reads and writes around it. Each forge's part is behind `forges.repo_settings`.
"""
