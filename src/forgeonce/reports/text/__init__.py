"""Findings in output that was meant for a terminal.

`located_lines` reads the usual forms, helped by `frames`, `formatters` and `messages`. `errorformat` reads by
the user's own patterns, which `vimpattern` compiles. Both end in `terminal`, which judges whether the tool
finished, and asks `unread` whether a finding was missed.
"""
