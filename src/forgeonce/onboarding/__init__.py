"""`forgeonce init`: from what a repository holds to its `.forgeonce.yaml` and its CI job.

`known_linters` picks linters, or `reviewdog` converts those that it was given. `ci_job` tells the forge, and
finds a job that is there. `first_files` puts the files together, and writes those that are not there yet.
"""
