# The first of two workflows, for pull requests from forks. It runs their code, with no right to write.
# Copy to .github/workflows/lint.yml.
name: lint
on: pull_request

permissions:
  contents: read

# An outdated run is stopped, so that it cannot take a newer one's place in the publisher's queue.
concurrency:
  group: lint-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          # The head, not the merge commit: the publisher has no checkout to map lines with.
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0 # To find the merge base.
          persist-credentials: false
      - run: pipx install ruff
      - run: ruff check --no-fix --exit-zero --output-format sarif --output-file ruff.sarif
      # Relative paths, since the publisher's workspace may be somewhere else.
      - run: sed -i.orig "s|file://$PWD/||g" ruff.sarif
      - uses: actions/upload-artifact@v4
        with:
          name: reports
          path: ruff.sarif
          if-no-files-found: error
      # The same on the merge base. If this fails, the file is empty, and findings on added lines count.
      - run: |
          {
            git checkout --quiet --detach "$(git merge-base HEAD "origin/$GITHUB_BASE_REF")" &&
              ruff check --no-fix --exit-zero --output-format sarif | sed "s|file://$PWD/||g"
          } > base.sarif || true
      - uses: actions/upload-artifact@v4
        with:
          name: baseline
          path: base.sarif
