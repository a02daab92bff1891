"""Where an assessment goes. An output is a function that fits `delivery.Output`, listed in `run.OUTPUTS`.

They are in `record_file`, `commit_status`, `threads` and `merge`. The other modules serve the last two.
"""
