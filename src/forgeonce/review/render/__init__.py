"""What a review says. Pure.

`thread_text` words a thread, with a `suggestion` if the tool has a fix. `summary` words the one summary
comment, and `decision_record` the file of `--record`. Others' words always pass through `markdown`.
"""
