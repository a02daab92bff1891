"""Creating a repository and pushing to it, once."""
