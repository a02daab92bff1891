"""A batch of mutations is no transaction: each has its own outcome, and an unknown one is not resent."""

import pytest
from harness.front import Response
from harness.world import BOT

from forgeonce.tasks import together

DONE = {"thread": {"id": "T"}}
LIMITED = {"type": "RATE_LIMITED", "message": "API rate limit exceeded."}
HASTY = {"type": "UNPROCESSABLE", "message": "was submitted too quickly"}
BROKEN = {"message": "Something went wrong while executing your query."}
FORBIDDEN = {"type": "FORBIDDEN", "message": "Resource not accessible by integration"}


def at(problem, *path):
    return {**problem, "path": path}


@pytest.mark.parametrize(
    ("data", "errors", "outcomes", "resent"),
    [
        (None, [LIMITED], "applied applied", [0, 1]),
        ([None, None], [at(LIMITED, "m0"), at(LIMITED, "m1")], "applied applied", [0, 1]),
        ([DONE, None], [at(LIMITED, "m1")], "applied applied", [1]),
        ([DONE, None], [at(HASTY, "m1")], "applied applied", [1]),
        ([None, None], [at(BROKEN, "m0"), at(LIMITED, "m1")], "unknown applied", [1]),
        ([None, None], [at(FORBIDDEN, "m0"), at(LIMITED, "m1")], "rejected applied", [1]),
        ([None, None], [at(LIMITED, "m1")], "unknown applied", [1]),
        (None, [at(LIMITED, "m1")], "unknown applied", [1]),
        ([{"thread": None}, None], [at(LIMITED, "m0", "thread"), at(LIMITED, "m1")], "unknown applied", [1]),
        ([{"thread": None}, DONE], [at(FORBIDDEN, "m0", "thread")], "unknown applied", []),
        ([DONE, None], [LIMITED], "applied unknown", []),
        (None, [BROKEN, HASTY], "unknown unknown", []),
        ([DONE, None], [at(BROKEN, "m1")], "applied unknown", []),
        ([None, DONE], [at(FORBIDDEN, "m0")], "rejected applied", []),
    ],
)
def test_only_a_mutation_that_was_itself_throttled_is_sent_again(github, data, errors, outcomes, resent):
    pull = github.open({"README": ""}, {"a.py": "1\n2\n"})
    for line in (1, 2):
        pull.comment(BOT, "finding", "a.py", line)
    review = github.forge.review(pull.repo, pull.number)
    comments = review.listing().comments
    body = {"data": data and dict(zip(("m0", "m1"), data, strict=True)), "errors": errors}
    github.front.inject(Response(200, body, {"retry-after": 0}), "lost")

    writes = review.run(together(review.target.resolve(comment, True) for comment in comments))

    assert [write.outcome.value for write in writes] == outcomes.split()
    again = [one["threadId"] for sent in github.front.writes[1:] for one in sent.json["variables"].values()]
    assert again == [comments[number].thread for number in resent]
