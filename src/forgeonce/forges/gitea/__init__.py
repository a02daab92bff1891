"""Gitea and Forgejo, through their REST API.

`forge` is the way in. It hands out `review`, `merging`, `statuses` and `hosting`, one for each protocol, and
asks `trees` about files and `history` about commits. All read through `api`, into the shapes in `records`.

"Shown by" names a test in tests/forges that runs on a real Gitea.
"""
