"""From the wanted review and the published one to the writes between them. Pure."""
