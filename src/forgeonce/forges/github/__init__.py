"""GitHub: github.com, Enterprise Cloud on ghe.com, and Enterprise Server.

`forge` is the way in. It hands out the parts in `conversations/`, `merging/` and `hosting/`, which all read
through `api`, into the shapes in `records`. `contents` reads files, and `pipelines` reads CI runs.
`replies` tells what an answer means. `serve` uses `webhooks` and `app`. `spec` has what is known without
a request.
"""
