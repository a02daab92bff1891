"""Publishing a review on one merge request. Start reading at `sequence`, which is the review in one function.

`entry_point` turns arguments and the environment into `settings` and a `context`. `run` has `gathering` make
the `first_reads` and run the linters. `sequence` then goes through the `stages` to one `assessment` and hands
that to the `outputs`, which fill in the `receipt`. The stages do the reading, and leave the thinking to
`findings`, `tracking`, `plan` and `render`.

Beside a review stand `exports`, the files of `--output`; `local_check`, which needs no forge; and `stats`.
"""
