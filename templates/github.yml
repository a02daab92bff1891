# Copy to .github/workflows/review.yml, and replace YOUR-ORG with the owner of your clone of forgeonce.
name: review
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # An edit may change the title or the target branch.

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
      # Optional: keeps what the linters found on the base, for the next push.
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/forgeonce-cache
          key: forgeonce-${{ github.event.pull_request.number }}-${{ github.run_id }}
          restore-keys: forgeonce-${{ github.event.pull_request.number }}-
      - uses: YOUR-ORG/forgeonce@main
        with:
          exec: ruff=ruff check --no-fix --output-format sarif
