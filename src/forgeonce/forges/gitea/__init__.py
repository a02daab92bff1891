"""Gitea and Forgejo, through their REST API.

`forge` is the way in. It hands out the parts in `conversations/`, `merging/` and `hosting/`, which all read
through `api`, into the shapes in `records`. `trees` reads files, and `history` reads commits.
`spec` has what is known without a request, and `serve` uses `webhooks`.

"Shown by" names a test in tests/forges that runs on a real Gitea.
"""
