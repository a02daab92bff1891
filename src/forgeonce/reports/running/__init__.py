"""Running linters for `--exec`."""
