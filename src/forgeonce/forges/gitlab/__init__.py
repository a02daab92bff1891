"""GitLab's REST API v4, on gitlab.com and self-managed installations.

`forge` is the way in. It hands out the parts in `conversations/`, `merging/` and `hosting/`, which all read
through `api`, into the shapes in `records`. `rights` reads roles, `contents` reads files in batches, and
`pipelines` reads CI jobs. `spec` has what is known without a request, and `serve` uses `webhooks`.
"""
