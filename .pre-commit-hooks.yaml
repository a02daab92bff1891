- id: forgeonce
  name: forgeonce
  description: Run the linters of .forgeonce.yaml, and fail on the findings that this branch introduces.
  entry: forgeonce check --hook
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
