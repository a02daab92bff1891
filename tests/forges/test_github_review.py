"""The GitHub adapter's conversation, against each trap of the simulator."""

import itertools
import threading
import time

import msgspec
import pytest
from harness.front import Response
from harness.github.throttling import KINDS, UNPROVED, throttled
from harness.world import BOT, REVIEWER

from forgeonce.errors import RejectedError, UnverifiedError
from forgeonce.forges.adapter import REVIEW_BODY
from forgeonce.forges.github.api import endpoints
from forgeonce.forges.github.replies import throttle
from forgeonce.forges.records import Anchor, Draft, Site, Status
from forgeonce.tasks import together
from forgeonce.transport.outcomes import Cause, Outcome, Reply

TEXT = "".join(f"line {n}\n" for n in range(1, 61))
TOKENS = ["classic", "fine-grained", "actions", "installation"]


@pytest.fixture
def pull(github):
    return github.open({"old.py": TEXT}, {"a.py": TEXT, "old.py": TEXT.replace("line 5\n", "five\n")[:-1]})


@pytest.fixture
def review(github, pull):
    return github.forge.review(pull.repo, pull.number)


def draft(line, path="a.py", body="finding", first_line=None):
    return Draft(body, Anchor(path=path, old_path=path, line=line, first_line=first_line))


def post(review, *drafts):
    return review.create_threads(review.request(), drafts)


def is_graphql(request):
    return request.path.endswith("/graphql")


@pytest.mark.parametrize(
    ("url", "rest", "graphql"),
    [
        ("https://github.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://www.GitHub.com", "https://api.github.com", "https://api.github.com/graphql"),
        ("https://acme.ghe.com", "https://api.acme.ghe.com", "https://api.acme.ghe.com/graphql"),
        ("https://git.test:8443", "https://git.test:8443/api/v3", "https://git.test:8443/api/graphql"),
        ("https://notghe.com", "https://notghe.com/api/v3", "https://notghe.com/api/graphql"),
    ],
)
def test_each_edition_has_its_own_addresses(url, rest, graphql):
    assert endpoints(Site("github", url)) == (rest, graphql)


@pytest.mark.parametrize("kind", TOKENS)
def test_the_bot_has_one_id_in_every_api(github, pull, review, kind):
    github.token_kind = kind
    post(review, draft(1))
    review.create_comment("summary")
    me = github.forge.me()
    assert [c.author for c in review.listing().comments] == [me.id, me.id]
    for n in range(100):  # Now plain comments come through REST.
        pull.comment(REVIEWER, f"remark {n}")
    assert [c.body for c in review.listing().comments if c.author == me.id] == ["finding", "summary"]
    assert github.forge.user(github.login(BOT)).id == me.id


def test_a_usual_rerun_reads_with_four_requests_at_once(github, pull, review):
    for line in range(1, 51):
        pull.comment(BOT, "finding", "a.py", line)
    github.front.meet(4)
    calls = review.target
    review.run(together([calls.request(), calls.diff(), calls.listing(), github.forge.target.me()]))
    assert len(github.front.log) == github.front.most_in_flight == 4


def test_fifty_findings_take_two_writes_one_at_a_time(github, pull, review):
    request, batches = review.request(), review.batches([draft(line) for line in range(1, 51)])
    github.front.latency = 0.02
    writes = review.run(together(review.target.create_threads(request, batch) for batch in batches))
    assert [write.outcome for write in writes] == [Outcome.APPLIED] * 2
    assert github.front.most_in_flight == 1
    assert [seen.line for seen in pull.comments()] == list(range(1, 51))


def test_threads_on_files_go_alone(pull, review):
    drafts = [draft(None), draft(1), draft(None, "old.py"), draft(2)]
    batches = review.batches(drafts)
    assert batches == [[drafts[1], drafts[3]], [drafts[0]], [drafts[2]]]
    assert all(post(review, *batch).applied for batch in batches)
    assert [(c.path, c.line) for c in review.listing().comments] == [
        ("a.py", 1),
        ("a.py", 2),
        ("a.py", None),
        ("old.py", None),
    ]


def test_ranges_and_context_lines(github, review):
    assert post(review, draft(6, first_line=4), draft(7, first_line=7), draft(3, "old.py")).applied
    assert [c.get("start_line") for c in github.front.writes[0].json["comments"]] == [4, None, None]


@pytest.mark.parametrize(
    "bad",
    [draft(30, "old.py"), draft(61), draft(1, "absent.py"), draft(60, "old.py", first_line=5)],
    ids=["outside the diff", "past the end", "unchanged file", "across hunks"],
)
def test_one_bad_anchor_rejects_its_batch(github, pull, review, bad):
    github.leaves_empty_review = True
    write = post(review, draft(1), bad)
    assert (write.outcome, (write.cause is Cause.BAD_ANCHOR), pull.comments()) == (Outcome.REJECTED, True, [])
    assert post(review, draft(1)).applied


def test_a_file_that_left_the_diff_is_a_bad_anchor(review):
    assert post(review, draft(None, "absent.py")).cause is Cause.BAD_ANCHOR


def test_other_refusals_are_no_bad_anchor(github, pull, review):
    too_long = post(review, draft(1, body="x" * 65537))
    pull.start_review(BOT, [])
    blocked, blocked_on_file = post(review, draft(1)), post(review, draft(None))
    github.read_only = True
    for write in (too_long, blocked, blocked_on_file, post(review, draft(1))):
        assert write.outcome is Outcome.REJECTED
        assert write.cause is not Cause.BAD_ANCHOR


def test_a_review_stored_behind_a_502_is_unknown_and_not_resent(github, review):
    github.gateway_fails_from = 2
    assert post(review, draft(1), draft(2)).outcome is Outcome.UNKNOWN
    assert len(github.front.writes) == 1
    assert len(review.listing().comments) == 2


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("kind", "machine"), [("classic", False), ("actions", True)])
def test_a_pending_review_is_not_published_and_can_be_discarded(github, pull, review, kind, machine, listed):
    github.token_kind, github.lists_pending_threads = kind, listed
    bodies = tuple(f"draft {n}" for n in range(101))
    pull.start_review(BOT, [(body, "a.py", 1) for body in bodies], REVIEW_BODY)
    pull.start_review(REVIEWER, [("mine", "a.py", 1)])
    listing = review.listing()
    (pending,) = listing.pending
    assert (listing.comments, pending.bodies, pending.machine) == ((), bodies, machine)
    assert review.discard(pending).applied
    assert post(review, draft(1)).applied


@pytest.mark.parametrize("drafts", [(), ("draft",)])
def test_a_person_s_unsent_review_text_counts_as_a_draft(pull, review, drafts):
    pull.start_review(BOT, [(body, "a.py", 1) for body in drafts], "Half a thought")
    assert review.listing().pending[0].bodies == ("Half a thought", *drafts)


def test_edit_resolve_and_reopen(github, pull, review):
    thread = pull.comment(BOT, "finding", "a.py", 3)
    pull.reply(REVIEWER, thread, "Why?")
    pull.comment(BOT, "summary")
    finding, summary = review.listing().comments
    assert review.edit(finding, "closed").applied and review.edit(summary, "clean").applied
    assert review.resolve(finding, True).applied
    assert [(s.body, s.resolved_by, s.replies) for s in pull.comments()] == [
        ("closed", BOT, ("Why?",)),
        ("clean", None, ()),
    ]
    finding = review.listing().comments[0]
    assert (finding.resolved, finding.can_resolve, finding.resolver) == (True, True, github.forge.me().id)
    assert review.resolve(finding, False).applied
    assert pull.comments()[0].resolved_by is None


def test_a_bot_may_resolve_without_being_named(github, pull, review):
    github.token_kind = "actions"
    pull.resolve(BOT, pull.comment(BOT, "finding", "a.py", 3))
    (finding,) = review.listing().comments
    assert (finding.resolved, finding.resolver) == (True, None)


@pytest.mark.parametrize("kind", ["actions", "installation", "fine-grained"])
@pytest.mark.parametrize("resolved", [True, False])
def test_only_the_mutation_shows_whether_a_token_may_resolve(github, pull, review, kind, resolved):
    github.token_kind = kind
    thread = pull.comment(BOT, "finding", "a.py", 1)
    pull.resolve(BOT, thread, not resolved)
    listing = review.listing()
    (finding,) = listing.comments
    assert (finding.can_resolve, listing.cannot_resolve) == (True, None)
    github.contents_write = False
    write = review.resolve(finding, resolved)
    assert (write.outcome, write.status) == (Outcome.REJECTED, 403)
    assert "`contents: write`" in write.detail
    github.contents_write = True
    assert review.resolve(finding, resolved).applied
    assert bool(pull.comments()[0].resolved_by) == resolved


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ({"data": {"done": None}, "errors": [{"type": "NOT_FOUND", "message": "Gone"}]}, Outcome.REJECTED),
        ({"data": {"done": None}, "errors": [{"type": "RESOURCE_LIMITS_EXCEEDED"}]}, Outcome.UNKNOWN),
        ({"data": None, "errors": [{"message": "Something went wrong"}]}, Outcome.UNKNOWN),
        ({"errors": [{"type": "FORBIDDEN"}, {"type": "INTERNAL"}]}, Outcome.UNKNOWN),
        ({"data": {"done": {"thread": None}}}, Outcome.UNKNOWN),
        (b"<html>", Outcome.UNKNOWN),
    ],
)
def test_a_mutation_can_fail_with_200(github, pull, review, body, outcome):
    pull.comment(BOT, "finding", "a.py", 1)
    (finding,) = review.listing().comments
    github.front.inject(Response(200, body), "lost")
    assert review.resolve(finding, True).outcome is outcome
    assert len(github.front.writes) == 1


def test_a_query_with_errors_is_no_listing(github, review):
    empty = {"nodes": [], "pageInfo": dict.fromkeys(("hasNextPage", "hasPreviousPage"), False)}
    data = {"repository": {"pullRequest": dict.fromkeys(("reviewThreads", "comments", "reviews"), empty)}}
    errors = [{"message": f"Timeout for {github.token()}\x1b[2J"}]
    github.front.inject(Response(200, {"data": data, "errors": errors}), when=is_graphql, times=99)
    with pytest.raises(UnverifiedError, match=r"Timeout for \[masked\] \[2J"):
        review.listing()


def test_a_missing_pull_request_is_named(github, pull):
    with pytest.raises(RejectedError, match="number of 9") as raised:
        github.forge.review(pull.repo, 9).listing()
    assert raised.value.code == "not_found"


@pytest.mark.parametrize("count", [100, 101, 200, 300, 301, 1000])
def test_long_lists_of_threads_are_read_from_both_ends(github, pull, review, count):
    ids = [pull.comment(REVIEWER, "remark", "a.py", 1) for _ in range(count)]
    assert [comment.id for comment in review.listing().comments] == ids
    assert len(github.front.log) <= 2 + (count - 100) // 200


def test_deletions_during_a_listing_hide_no_thread(github, pull, review):
    ids = [pull.comment(REVIEWER, "remark", "a.py", 1) for _ in range(520)]
    gone = ids[50:100] + ids[-30:]
    github.front.inject(when=is_graphql, skip=2, before=lambda: [pull.delete(n) for n in gone])
    assert {comment.id for comment in review.listing().comments} >= set(ids) - set(gone)


@pytest.mark.parametrize("last", [True, False])
def test_plain_comments_are_read_in_two_round_trips(github, pull, review, last):
    github.links_last_page = last
    ids = [pull.comment(REVIEWER, "remark") for _ in range(1001)]
    github.front.meet(11, lambda request: not is_graphql(request))
    assert [comment.id for comment in review.listing().comments] == ids
    assert (len(github.front.log), github.front.most_in_flight) == (12, 11)


def test_a_deletion_between_pages_hides_no_plain_comment(github, pull, review):
    ids = [pull.comment(REVIEWER, "remark") for _ in range(150)]
    first_is_read = threading.Event()
    github.front.inject(when=lambda request: request.query.get("page") == "1", after=first_is_read.set)
    github.front.inject(
        when=lambda request: request.query.get("page") == "2",
        before=lambda: first_is_read.wait(30) and pull.delete(ids[0]),
    )
    assert {comment.id for comment in review.listing().comments} >= set(ids[1:])


def test_slow_reads_catch_up(github, pull, review):
    github.listing_lag = github.head_lag = 1
    review.create_comment("summary")
    assert [len(review.listing().comments) for _ in range(2)] == [0, 1]
    old, new = pull.head, pull.push({"b.py": "1\n"})
    assert [review.request().head for _ in range(2)] == [old, new]


def test_a_thread_follows_its_line_until_it_is_outdated(pull, review):
    pull.comment(BOT, "finding", "a.py", 3)
    pull.push({"a.py": "new\n" + TEXT})
    assert [(c.line, c.resolved) for c in review.listing().comments] == [(4, False)]
    pull.push({"a.py": TEXT.replace("line 3\n", "")})
    assert [(c.line, c.resolved) for c in review.listing().comments] == [(None, False)]


def test_a_failed_page_fails_the_listing(github, pull, review):
    for _ in range(250):
        pull.comment(REVIEWER, "remark")
    github.front.inject(502, when=lambda request: request.query.get("page") == "2", times=99)
    with pytest.raises(UnverifiedError):
        review.listing()


@pytest.mark.parametrize("kind", KINDS)
def test_throttling_is_told_from_refusal(kind):
    sent = throttled(kind, wait=30)
    headers = {name: str(value) for name, value in sent.headers.items()}
    pause = throttle(Reply(sent.status, headers, msgspec.json.encode(sent.body), "POST /graphql"))
    assert pause.seconds == (pytest.approx(30, abs=5) if headers else None)
    assert pause.unproved == (kind in UNPROVED)


@pytest.mark.parametrize("kind", UNPROVED)
@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("line", [1, None, "summary"])
def test_after_a_422_that_throttles_a_listing_decides_whether_to_send_again(
    github, pull, review, kind, stored, line
):
    body = "finding\r\nin two lines\n"
    pull.comment(REVIEWER, body)
    github.front.inject(throttled(kind), "applied" if stored else "lost")
    if line == "summary":
        write = review.create_comment(body)
    else:
        write = post(review, Draft(body, Anchor(path="a.py", old_path="a.py", line=line)))
    assert write.outcome is (Outcome.UNKNOWN if stored else Outcome.APPLIED)
    assert [seen.line for seen in pull.comments() if seen.author == BOT] == [1 if line == 1 else None]
    assert len(github.front.writes) == (1 if stored else 2)


@pytest.mark.parametrize("doubt", ["part of it is stored", "it is pending", "the listing fails"])
def test_a_throttled_review_is_not_sent_again_in_doubt(github, pull, review, doubt):
    def leave_doubt():
        if doubt == "part of it is stored":
            pull.comment(BOT, draft(1).body, "a.py", 1)
        elif doubt == "it is pending":
            pull.start_review(BOT, [(draft(1).body, "a.py", 1)])
        else:
            github.front.inject(502, when=is_graphql, times=99)

    github.front.inject(throttled("abuse"), "lost", after=leave_doubt)
    assert review.create_threads(review.request(), [draft(1), draft(2)]).outcome is Outcome.UNKNOWN
    assert len(github.front.writes) == 1


@pytest.mark.parametrize("kind", UNPROVED)
def test_waits_grow_while_a_422_repeats_and_it_is_never_a_bad_anchor(github, pull, review, kind):
    sent = []
    github.front.inject(throttled(kind), "lost", times=99, before=lambda: sent.append(time.monotonic()))
    write = post(review, draft(1))
    assert (write.outcome, (write.cause is Cause.BAD_ANCHOR), pull.comments()) == (
        Outcome.THROTTLED,
        False,
        [],
    )
    waits = [later - earlier for earlier, later in itertools.pairwise(sent)]
    assert all(wait >= least for wait, least in zip(waits, (0.02, 0.04, 0.08), strict=True))


@pytest.mark.parametrize("stored", [False, True])
def test_an_approval_and_a_status_outlive_a_422_that_throttles(github, pull, review, stored):
    request, effect = review.request(), "applied" if stored else "lost"
    github.front.inject(throttled("abuse"), effect)
    github.forge.merging(pull.repo, pull.number).approve(request)
    github.front.inject(throttled("abuse"), effect)
    github.forge.statuses(pull.repo, pull.number).set(
        request, Status(name="a", passed=True, verdict="b", number=1, target="main")
    )
    assert ([r.state for r in pull.reviews], pull.bot_statuses()) == (
        ["APPROVED"],
        [("a", True, "b (request 1 into main)")],
    )


def test_an_edit_is_simply_sent_again_after_a_422_that_throttles(github, pull, review):
    pull.comment(BOT, "summary")
    github.front.inject(throttled("too-quickly"), "lost")
    assert review.edit(review.listing().comments[0], "clean").applied


@pytest.mark.parametrize("kind", ["429", "secondary", "graphql-secondary"])
def test_a_throttled_write_is_sent_again(github, pull, review, kind):
    pull.comment(BOT, "You have exceeded a secondary rate limit. RATE_LIMITED", "a.py", 1)
    (finding,) = review.listing().comments
    github.front.inject(throttled(kind), "lost")
    assert review.resolve(finding, True).applied
    assert len(github.front.writes) == 2


def test_a_wait_past_the_deadline_ends_the_write(github, pull, review):
    github.front.inject(throttled("primary", wait=3600), "lost")
    assert review.create_comment("summary").outcome is Outcome.THROTTLED
    assert (len(github.front.writes), pull.comments()) == (1, [])


def test_a_success_that_spends_the_last_point_is_no_throttling():
    spent = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(int(time.time()) + 900)}
    assert throttle(Reply(200, spent, b'{"data": {}}', "POST /graphql")) is None


def test_a_read_only_token_is_refused_once(github, review):
    github.read_only = True
    write = review.create_comment("summary")
    assert (write.outcome, write.status, len(github.front.writes)) == (Outcome.REJECTED, 403, 1)


def test_a_deleted_fork_is_still_a_fork(github):
    pull = github.open({"a": "1\n"}, {"a": "2\n"}, fork=True)
    pull.labels.append("routine")
    review = github.forge.review(pull.repo, pull.number)
    request = review.request()
    assert (request.fork, request.labels) == (True, ("routine",))
    assert github.forge.branch(request.source_repo, request.source_branch) == pull.head
    pull.fork_deleted = True
    github.undescribed.add(200)  # The description has no null there.
    assert (review.request().fork, review.request().source_repo) == (True, None)


def test_binary_files_and_bare_renames_have_no_hunks(github):
    pull = github.open({"a": TEXT, "gone": "x\n"}, {"a": None, "b": TEXT, "gone": None, "logo": b"\0"})
    diff = github.forge.review(pull.repo, pull.number).diff()
    assert diff.complete
    assert [(f.old_path, f.new_path, len(f.hunks)) for f in diff.files] == [
        ("a", "b", 0),
        ("gone", None, 1),
        (None, "logo", 0),
    ]


@pytest.mark.parametrize(("switch", "value"), [("max_patch_lines", 40), ("max_counted_files", 0)])
def test_a_withheld_patch_is_not_an_empty_one(github, review, switch, value):
    setattr(github, switch, value)
    diff = review.diff()
    assert (diff.files[0].hunks, diff.all_listed, diff.complete) == (None, True, False)


@pytest.mark.parametrize("patch", ["@@ -0,0 +1,3 @@\n+a", "@@ -0,0 +1 @@\n+a"])
def test_a_patch_that_is_cut_short_is_withheld(github, review, patch):
    files = [{"filename": "a.py", "status": "added", "changes": 3, "patch": patch}]
    github.front.inject(Response(200, files), when=lambda request: request.path.endswith("/files"))
    assert review.diff().files[0].hunks is None


def test_a_list_cut_at_any_length_is_noticed_afresh(github, pull, review):
    github.max_files = 2
    review.request()
    assert review.diff().all_listed
    pull.push({"b.py": "1\n"})
    assert not review.diff().all_listed


@pytest.mark.parametrize(("count", "all_listed"), [(3000, True), (3001, False)])
def test_files_stop_at_3000(github, count, all_listed):
    pull = github.open({"a": ""}, {f"f{n}": f"{n}\n" for n in range(count)})
    diff = github.forge.review(pull.repo, pull.number).diff()
    assert (len(diff.files), diff.all_listed) == (3000, all_listed)
