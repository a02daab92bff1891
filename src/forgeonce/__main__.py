"""`python -m forgeonce`."""

from forgeonce.cli import run

raise SystemExit(run())
