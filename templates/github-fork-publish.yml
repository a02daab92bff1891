# The second of two workflows. It may write, so it checks nothing out and takes the reports as data only.
# Copy to .github/workflows/publish.yml on the default branch, and replace YOUR-ORG with the owner of
# your clone of forgeonce.
name: publish
on:
  workflow_run:
    workflows: [lint]
    types: [completed]

permissions:
  actions: read # To download the reports.
  pull-requests: write
  contents: write # To resolve threads. With `read`, a fixed finding's thread is folded instead.
  statuses: write # To set the commit status, where there is a policy.
  checks: read # To see the other checks, which --merge waits for.

jobs:
  forgeonce:
    if: github.event.workflow_run.event == 'pull_request' && github.event.workflow_run.conclusion == 'success'
    runs-on: ubuntu-latest
    # For a fork the event has no number, so the source branch stands for the pull request.
    concurrency: forgeonce-${{ github.event.workflow_run.head_repository.full_name }}-${{ github.event.workflow_run.head_branch }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: reports
          path: ${{ runner.temp }}/reports
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: actions/download-artifact@v5
        with:
          name: baseline
          path: ${{ runner.temp }}/baseline
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      # forgeonce asks GitHub which pull request has that branch and commit. The artifact has no say.
      - uses: YOUR-ORG/forgeonce@main
        with:
          reports: ruff=${{ runner.temp }}/reports/ruff.sarif
          baseline: ruff=${{ runner.temp }}/baseline/base.sarif
