"""Check runs, commit statuses and workflow runs."""
