"""The HTTP API by which `serve` publishes: `openapi` describes it, and `remote_engine` calls it."""
