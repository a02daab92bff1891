"""REST: pull requests, their comments and reviews, and merging."""

from harness.front import Response
from harness.github import payloads
from harness.github.rest import REPO, paged, route
from harness.github.state import invalid, missing, refuse

PULL = REPO + "/pulls/{number}"
_STATES = {
    None: "PENDING",
    "COMMENT": "COMMENTED",
    "APPROVE": "APPROVED",
    "REQUEST_CHANGES": "CHANGES_REQUESTED",
}
_ONE_PENDING = "User can only have one pending review per pull request"


def _pull(repo, number):
    if not number.isdecimal() or not 0 < int(number) <= len(repo.pulls):
        raise missing()
    return repo.pulls[int(number) - 1]


def _review(pull, review):
    if found := next((r for r in pull.reviews if str(r.id) == review), None):
        return found
    raise missing()


def _text(fields):
    if not fields.get("body", "").strip():
        raise invalid("Comment", "body", "Body cannot be blank")
    if len(fields["body"]) > 65536:
        raise invalid("Comment", "body", "Body is too long (maximum is 65536 characters)")
    return fields["body"]


def _unprocessable(message):
    return refuse(422, "Unprocessable Entity", [message])


def _commit(pull, fields):
    if (commit := fields.get("commit_id", pull.head)) not in pull.history.trees:
        raise _unprocessable("The commitOID is not part of the pull request")
    return commit


def _place(fields):
    return {name: fields.get(name) for name in ("path", "line", "start_line")}


@route(f"GET {REPO}/pulls")
def list_pulls(world, request, repo):
    pulls = [pull for pull in repo.pulls if not pull.closed and not pull.merged_head]
    if head := request.query.get("head"):
        pulls = [pull for pull in pulls if head == f"{pull.source.owner.login}:{pull.branch}"]
    ordered = pulls if request.query.get("direction") == "asc" else pulls[::-1]
    return paged(world, request, ordered, lambda pull: payloads.listed_pull(world, pull))


@route(f"GET {PULL}")
def get_pull(world, request, repo, number):
    return payloads.pull_request(world, _pull(repo, number))


@route(f"GET {PULL}/files")
def list_files(world, request, repo, number):
    pull = _pull(repo, number)
    changes = pull.changes()

    def render(at):
        return payloads.changed_file(
            world, repo, changes[at], pull.head, counted=at < world.max_counted_files
        )

    return paged(world, request, range(min(len(changes), world.max_files)), render)


@route(f"GET {REPO}/{{kind}}/{{number}}/comments")
def list_comments(world, request, repo, kind, number):
    pull = _pull(repo, number)
    rows = pull.visible(None, inline=kind == "pulls")
    return paged(world, request, rows, lambda comment: payloads.comment(world, pull, comment))


@route(f"POST {REPO}/issues/{{number}}/comments")
def create_comment(world, request, repo, number):
    pull, author = _pull(repo, number), world.writer(request)
    if len(pull.visible(None, inline=False)) >= world.plain_comment_cap:
        raise refuse(
            403, f"Commenting is disabled on issues with more than {world.plain_comment_cap} comments"
        )
    made = pull.add_comment(author, _text(request.json), lag=world.listing_lag + 1)
    return Response(201, payloads.comment(world, pull, made))


@route(f"POST {PULL}/comments")
def create_thread(world, request, repo, number):
    pull, author, fields = _pull(repo, number), world.writer(request), request.json
    body, commit, place = _text(fields), _commit(pull, fields), _place(fields)
    if pull.pending_review(author):
        raise invalid("PullRequestReview", "user_id", _ONE_PENDING)
    if (place["line"] is None) != (fields.get("subject_type") == "file"):
        raise refuse(422, "Invalid request. No subschema in oneOf matched.")
    if problem := pull.anchor_problem(commit, **place):
        name = "path" if problem.startswith("Path") else "line"
        raise invalid(
            "PullRequestReviewComment", f"pull_request_review_thread.{name}", "could not be resolved"
        )
    review = pull.add_review(author, "COMMENTED", commit=commit)
    made = pull.add_comment(author, body, lag=world.listing_lag + 1, review=review, **place)
    return Response(201, payloads.comment(world, pull, made))


@route(f"PATCH {REPO}/{{kind}}/comments/{{comment}}")
def edit_comment(world, request, repo, kind, comment):
    editor = world.writer(request)  # Any writer may edit anyone's comment.
    for pull in repo.pulls:
        if (found := pull.all_comments.get(int(comment))) and bool(found.review) == (kind == "pulls"):
            pull.change(found, editor, _text(request.json))
            return payloads.comment(world, pull, found)
    raise missing()


@route(f"GET {PULL}/reviews")
def list_reviews(world, request, repo, number):
    pull, viewer = _pull(repo, number), world.caller(request)
    rows = [review for review in pull.reviews if review.state != "PENDING" or review.author == viewer]
    return paged(world, request, rows, lambda review: payloads.review(world, pull, review))


@route(f"POST {PULL}/reviews")
def create_review(world, request, repo, number):
    pull, author, fields = _pull(repo, number), world.writer(request), request.json
    state, commit, comments = _STATES[fields.get("event")], _commit(pull, fields), fields.get("comments", [])
    if pull.pending_review(author):
        raise _unprocessable(_ONE_PENDING)
    if state == "APPROVED" and author == pull.author:
        raise _unprocessable("Review Can not approve your own pull request")
    if state == "APPROVED" and author.slug == "github-actions" and not world.actions_may_approve:
        raise _unprocessable("GitHub Actions is not permitted to approve pull requests.")
    for comment in comments:
        if len(comment["body"]) > 65536:
            raise _unprocessable("Body is too long (maximum is 65536 characters)")
        if problem := pull.anchor_problem(commit, **_place({"line": 0, **comment})):
            if world.leaves_empty_review:
                pull.add_review(author, "COMMENTED", commit=commit)
            raise _unprocessable(problem)
    review = pull.add_review(author, state, fields.get("body", ""), commit)
    for comment in comments:
        pull.add_comment(author, comment["body"], lag=world.listing_lag + 1, review=review, **_place(comment))
    if len(comments) >= world.gateway_fails_from:
        return Response(502, {"message": "Server Error"})
    return payloads.review(world, pull, review)


@route(f"GET {PULL}/reviews/{{review}}/comments")
def list_review_comments(world, request, repo, number, review):
    found = _review(pull := _pull(repo, number), review)
    rows = [comment for comment in pull.all_comments.values() if comment.review is found]
    return paged(world, request, rows, lambda comment: payloads.comment(world, pull, comment))


@route(f"DELETE {PULL}/reviews/{{review}}")
def discard_review(world, request, repo, number, review):
    found = _review(pull := _pull(repo, number), review)
    if found is not pull.pending_review(world.writer(request)):
        raise _unprocessable("Can not delete a non-pending pull request review")
    pull.reviews.remove(found)
    pull.all_comments = {key: c for key, c in pull.all_comments.items() if c.review is not found}
    return payloads.review(world, pull, found)


@route(f"PUT {PULL}/reviews/{{review}}/dismissals")
def dismiss_review(world, request, repo, number, review):
    world.writer(request)
    found = _review(pull := _pull(repo, number), review)
    if world.restricts_dismissals or found.state not in ("APPROVED", "CHANGES_REQUESTED"):
        raise _unprocessable(f"Can not dismiss a {found.state.lower()} pull request review")
    found.state = "DISMISSED"
    return payloads.review(world, pull, found)


@route(f"PUT {PULL}/merge")
def merge(world, request, repo, number):
    world.writer(request, contents=True)
    pull, fields = _pull(repo, number), request.json
    if fields.get("sha", pull.head) != pull.head:
        raise refuse(409, "Head branch was modified. Review and try the merge again.")
    if pull.closed or (world.repeat_merge_status == 405 if pull.merged_head else pull.obstacle()):
        raise refuse(405, "Pull Request is not mergeable")
    if world.base_modified:
        world.base_modified -= 1
        raise refuse(405, "Base branch was modified. Review and try the merge again.")
    if not pull.merged_head:
        pull.merge(fields.get("merge_method", "merge"))
    return {"sha": pull.merge_commit, "merged": True, "message": "Pull Request successfully merged"}


@route(f"PUT {PULL}/update-branch")
def update_branch(world, request, repo, number):
    world.writer(request, contents=True)
    pull = _pull(repo, number)
    if problem := pull.update(request.json.get("expected_head_sha"), rebase=False):
        raise refuse(422, problem)
    return Response(202, {"message": "Updating pull request branch.", "url": pull.url})


@route(f"GET {REPO}/rules/branches/{{branch*}}")
def branch_rules(world, request, repo, branch):
    parameters = {
        "dismiss_stale_reviews_on_push": world.dismisses_stale_reviews,
        "required_approving_review_count": world.required_approvals,
        "required_review_thread_resolution": world.requires_resolved_threads,
        "require_code_owner_review": False,
        "require_last_push_approval": False,
    }
    rules = [{"type": "deletion"}, {"type": "pull_request", "parameters": parameters}]
    rules = rules if any(parameters.values()) else []
    if checks := [{"context": name} for name in world.required_checks]:
        parameters = {"required_status_checks": checks, "strict_required_status_checks_policy": False}
        rules.append({"type": "required_status_checks", "parameters": parameters})
    return [] if world.classic_protection else rules


@route(f"GET {REPO}/activity")
def activity(world, request, repo):
    def render(numbered):
        number, (ref, before, after, timestamp, kind) = numbered
        event = {"ref": ref, "before": before or "0" * 40, "after": after, "timestamp": timestamp}
        actor = payloads.user(world, repo.first_pusher) if number == 1 and repo.first_pusher else None
        return {"id": number, "node_id": f"PSH_{number}", "activity_type": kind, "actor": actor, **event}

    rows = [row for row in enumerate(repo.activity, 1) if request.query.get("ref") in (None, row[1][0])]
    return paged(world, request, rows if request.query.get("direction") == "asc" else rows[::-1], render)
