"""Findings in output that was meant for a terminal.

`located_lines` reads the usual forms, helped by `frames`, `formatters`, `messages` and a tool's `presets`.
`errorformat` reads by the user's own patterns, which `vimpattern` compiles and `linear_matcher` applies. Both
ways end in `terminal`, which judges whether the tool finished, and asks `unread` if a finding was missed.
"""
