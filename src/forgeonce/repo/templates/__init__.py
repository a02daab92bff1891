"""From a template to one commit."""
