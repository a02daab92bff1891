"""Runs a change's linters on its base, without touching the checkout.

`order` holds what is asked and answered, and starts the `worker`, a process of its own. Its steps:

1. `repository` gets the commit. `edited_settings` finds those of the linters' `settings_files` that the
   change has edited, since the base is linted under the change's settings.
2. `stand_ins` mends a command that names files which the base lacks.
3. The `cache` may have a linter's report. If it lacks one, the commit is checked out, `borrowing` adds the
   checkout's untracked things, and the linter runs in the `surroundings` that it had.
4. `texts` reads both sides of the reported files that differ, for the matcher.

`lint_setup` digests all that decides a linter's findings apart from the code, to compare two runs.
"""
