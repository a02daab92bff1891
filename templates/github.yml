# Copy to .github/workflows/review.yml, and replace YOUR-ORG with the owner of your clone of forgeonce.
name: review
on: pull_request

permissions:
  pull-requests: write
  contents: write # To resolve threads. With `read`, a fixed finding's thread is folded instead.
  statuses: write # To set the commit status, where there is a policy.
  checks: read # To see the other checks, which --merge waits for.
  actions: read # To tell those from this job and from superseded runs.

jobs:
  forgeonce:
    runs-on: ubuntu-latest
    # One publisher at a time for each pull request, and none cancelled in mid-write.
    concurrency: forgeonce-${{ github.event.pull_request.number }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx install ruff
      - uses: YOUR-ORG/forgeonce@main
        with:
          exec: ruff=ruff check --output-format sarif
