"""GitLab's REST API v4, on gitlab.com and self-managed installations."""
