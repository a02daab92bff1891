"""What to write on the merge request. Pure.

Start at `planner`, which compares two states and lists the writes between them:

- `observed` is what the bot has published. A comment's `marker` and `provenance` are what one run leaves to
  the next.
- `desired` is what the reports and the policy ask for.

A thread that is to be opened gets its turn from `sharing` and its place from `anchoring`. For one whose
finding is gone, `closing` says whether the run proves enough to close it, and `endings` gives the reason.
"""
