"""Comments on pull requests: one `review`, with its `review_comments`, and the `archive` of many.

`long_lines` knows where Gitea cannot comment.
"""
