"""GitHub's ways of saying "slow down", for `front.inject(throttled(kind), "lost")`."""

import time

from harness.front import Response

_PRIMARY = "API rate limit exceeded for installation ID 1."
_SECONDARY = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."
KINDS = ("429", "primary", "secondary", "secondary-untimed", "too-quickly", "graphql", "graphql-secondary")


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
        "graphql": Response(200, {"errors": [{"type": "RATE_LIMITED", "message": _PRIMARY}]}, spent),
        "graphql-secondary": Response(200, {"errors": [{"message": _SECONDARY}]}, timed),
    }[kind]
