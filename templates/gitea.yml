# Copy to .gitea/workflows/review.yml. Replace the URL below with that of your clone of forgeonce, and
# keep the bot's token in the secret FORGEONCE_TOKEN. The runner's image needs Python 3.11 or later.
name: review
on: pull_request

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
      - uses: https://gitea.example.com/YOUR-ORG/forgeonce@main
        with:
          token: ${{ secrets.FORGEONCE_TOKEN }}
          exec: ruff=ruff check --output-format sarif
