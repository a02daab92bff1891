"""`forgeonce serve`: one process that reconciles on webhooks and serves the publication API."""
