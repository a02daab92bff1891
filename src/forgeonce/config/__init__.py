"""What the policy files say about linters: which to run, how to read them, and which findings to mute.

`sources` lays the repository's settings under its organisation's, and is pure. `linter_commands` turns them
into commands for this machine, and `local_files` reads them without a forge. The keys themselves are in
`policy.language.source_settings`.
"""
