"""Where an assessment goes. An output fits `Output` in `delivery`, and is listed in `sequence.OUTPUTS`.

The outputs are in `record_file`, `commit_status`, `threads` and `merge`. The rest serve the last two:

- `publisher` applies the plan for the threads, once it has discarded any `pending_reviews`.
- `merge_attempt` approves and merges under the `merge_lock`, unless `merge_holds` finds a reason to wait.
  `approvals` takes the bot's approval back, and `merge_update` brings a branch up to date.

The files of `--output` are not written here, but by `review.exports`.
"""
