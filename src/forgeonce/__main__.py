from forgeonce.cli import run

raise SystemExit(run())
