"""Running linters for `--exec`.

`shell` splits a command into steps, and `steps` tells its tools from its plumbing. `linters` runs it and
judges the outcome, with the files that `report_files` finds. `targets` tells what it was asked to check.
"""
