# Copy to .gitea/workflows/review.yml. Replace the URL below with that of your clone of forgeonce, and
# keep the bot's token in the secret FORGEONCE_TOKEN. The runner's image needs Python 3.11 or later.
name: review
on:
  pull_request:
    types: [opened, synchronize, reopened, edited] # An edit may change the title or the target branch.

# One publisher at a time for each pull request. Gitea ignores this before 1.26.
concurrency:
  group: forgeonce-${{ github.event.pull_request.number }}
  cancel-in-progress: false

jobs:
  forgeonce:
    runs-on: ubuntu-latest
    # The jobs of forks get no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: pipx install ruff
      # Optional: keeps what the linters found on the base, for the next push.
      - uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/forgeonce-cache
          key: forgeonce-${{ github.event.pull_request.number }}-${{ github.run_id }}
          restore-keys: forgeonce-${{ github.event.pull_request.number }}-
      - uses: https://gitea.example.com/YOUR-ORG/forgeonce@main
        with:
          token: ${{ secrets.FORGEONCE_TOKEN }}
          exec: ruff=ruff check --no-fix --output-format sarif
