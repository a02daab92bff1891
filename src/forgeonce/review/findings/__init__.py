"""From the reports to the findings that count.

`placement` ties them to the head, and `coverage` finds out which files each tool saw. Those two read, through
`committed_files`. The rest is pure: `selection` applies the filter, `identity` knows a finding again after a
push, `evidence` says what an absent finding proves, and `gate` whether the run fails.
"""
