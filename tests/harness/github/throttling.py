"""GitHub's ways of saying "slow down", for `front.inject(throttled(kind), "lost")`."""

import time

from harness.front import Response

_PRIMARY = "API rate limit exceeded for installation ID 1."
_SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
_ABUSE = {"resource": "PullRequestReview", "code": "abuse", "field": "base"}
_INVALID = "Review comments is invalid and Review threads is invalid"
UNPROVED = ("too-quickly", "abuse", "invalid-threads")  # Nothing says that these 422s store nothing.
KINDS = ("429", "primary", "secondary", "secondary-untimed", "graphql", "graphql-secondary", *UNPROVED)


def throttled(kind, wait=0):
    """The untimed kinds name no wait, which leaves it to the client."""
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time() + wait)}
    timed = {"retry-after": wait, "x-ratelimit-remaining": "900"}
    return {
        "429": Response(429, {"message": _SECONDARY}, timed),
        "primary": Response(403, {"message": _PRIMARY}, spent),
        "secondary": Response(403, {"message": _SECONDARY}, timed),
        "secondary-untimed": Response(403, {"message": _SECONDARY}),
        "too-quickly": Response(
            422, {"message": "Validation Failed", "errors": ["was submitted too quickly"]}
        ),
        "abuse": Response(422, {"message": "Validation Failed", "errors": [_ABUSE]}),
        "invalid-threads": Response(422, {"message": "Unprocessable Entity", "errors": [_INVALID]}),
        "graphql": Response(200, {"errors": [{"type": "RATE_LIMITED", "message": _PRIMARY}]}, spent),
        "graphql-secondary": Response(200, {"errors": [{"message": _SECONDARY}]}, timed),
    }[kind]
