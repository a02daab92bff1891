"""Repositories for `forgeonce repo`: `creating` one, and `configuring` its settings."""
