"""Publishing a review on one merge request. Start reading at `run`.

`entry_point` turns arguments and the environment into `settings` and a `context`. `run` takes them through
`first_reads` and the `stages` to one `assessment`, hands that to the `outputs`, and returns a `receipt`.
The stages do the reading, and leave the thinking to `findings`, `plan` and `render`.
"""
