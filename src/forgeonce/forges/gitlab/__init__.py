"""GitLab's REST API v4, on gitlab.com and self-managed installations.

`forge` is the way in. It hands out `review`, `merging`, `statuses` and `hosting`, one for each protocol, and
asks `rights` about roles and teams. All of them read through `api`, into the shapes in `records`.
"""
