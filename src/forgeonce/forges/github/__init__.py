"""GitHub: github.com, Enterprise Cloud on ghe.com, and Enterprise Server.

`forge` is the way in. It hands out `review`, `merging`, `checks.statuses` and `hosting`, one for each
protocol, and asks `contents` about files. All of them read through `api`, into the shapes in `records`.
"""
