"""Repositories for `forgeonce repo`: `creating` one, and `configuring` it by way of `setting_records`."""
