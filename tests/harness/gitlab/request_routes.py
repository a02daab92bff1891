"""The endpoints under /projects/:id/merge_requests."""

import math
import time

from harness.front import Response
from harness.gitlab.diffs import change_json
from harness.gitlab.paging import paged
from harness.gitlab.state import refuse
from harness.simulator import Refuse

_ROUTES = []


def install(routes, instance):
    def on_request(function):
        return lambda request, project, iid, **parts: function(
            instance.find_request(request, project, iid), request, **parts
        )

    def listing(request, project):
        wanted = {key: request.query.get(key) for key in ("state", "source_branch", "target_branch")}
        found = instance.find_project(request, project).requests.values()
        rows = [mr for mr in found if all(v in (None, "all", getattr(mr, k)) for k, v in wanted.items())]
        rows = [mr for mr in rows if mr.updated_at >= request.query.get("updated_after", "")]
        return paged(instance, request, rows if request.query.get("sort") == "asc" else rows[::-1], _row)

    routes.add("GET /projects/{project}/merge_requests", listing)
    for method, rest, function in _ROUTES:
        routes.add(f"{method} /projects/{{project}}/merge_requests/{{iid}}{rest}", on_request(function))


def route(method, rest=""):
    def register(function):
        _ROUTES.append((method, rest, function))
        return function

    return register


def _fields(request):
    """GitLab takes parameters from the query and the body alike."""
    flags = {"true": True, "false": False}
    return {name: flags.get(value.lower(), value) for name, value in request.query.items()} | request.json


def _required(fields, *names):
    if missing := [name for name in names if fields.get(name) is None]:
        raise Refuse(400, {"error": ", ".join(f"{name} is missing" for name in missing)})
    return fields[names[0]]


def _row(mr):
    return {
        "id": mr.project.id * 10_000 + mr.iid,
        "iid": mr.iid,
        "project_id": mr.project.id,
        "title": f"Draft: {mr.title}" if mr.draft else mr.title,
        "description": mr.description,
        "state": mr.state,
        "updated_at": mr.updated_at,
        "target_branch": mr.target_branch,
        "source_branch": mr.source_branch,
        "author": mr.author.json(),
        "user_notes_count": sum(not note.system for note in mr.notes.values()),
        "assignees": [],
        "reviewers": [],
        "source_project_id": mr.source.id,
        "target_project_id": mr.project.id,
        "labels": list(mr.labels),
        "draft": mr.draft,
        "detailed_merge_status": mr.merge_status(),
        "sha": mr.sha,
        "merge_commit_sha": mr.merge_commit,
        "squash_commit_sha": mr.squash_commit,
        "web_url": f"{mr.instance.url}/{mr.project.path}/-/merge_requests/{mr.iid}",
    }


def _detail(mr):
    version = mr.versions[-1] if mr.versions else None
    count = f"{len(version.changes)}{'+' * version.cut}" if version and version.changes else None
    return {
        **_row(mr),
        "changes_count": count,
        "has_conflicts": mr.conflicts,
        "blocking_discussions_resolved": not mr.threads_block(),
        "diff_refs": version and version.refs,
        "head_pipeline": mr.head_pipeline and mr.head_pipeline.json(),
    }


def _note(note):
    discussion = note.discussion
    shown = {
        "id": note.id,
        "type": "DiffNote" if discussion.position else "DiscussionNote" if discussion.thread else None,
        "body": note.body,
        "author": note.author.json(),
        "created_at": note.created_at,
        "updated_at": note.created_at,
        "system": note.system,
        "noteable_type": "MergeRequest",
        "resolvable": note.resolvable,
    }
    if discussion.position:
        shown["position"] = dict(discussion.position)
    if note.resolvable:
        shown["resolved"] = bool(note.resolved_by)
        shown["resolved_by"] = note.resolved_by and note.resolved_by.json()
        shown["resolved_at"] = note.resolved_by and (note.resolved_at or note.created_at)
    return shown


def _discussion(discussion):
    if not discussion.readable:
        return None
    notes = list(map(_note, discussion.notes))
    return {"id": discussion.id, "individual_note": not discussion.thread, "notes": notes}


def _find_note(mr, note):
    return mr.notes.get(int(note)) or refuse(404, "404 Not found")


def _find_discussion(mr, discussion):
    return mr.discussions.get(discussion) or refuse(404, "404 Discussion Not Found")


def _count_note(instance, user):
    if instance.note_limit is None:
        return
    now = time.monotonic()
    recent = [at for at in instance.note_times.get(user.id, ()) if at > now - instance.note_window]
    if len(recent) >= instance.note_limit:
        instance.throttle("notes_create", math.ceil(instance.note_window))
    instance.note_times[user.id] = [*recent, now]


@route("GET")
def show(mr, request):
    shown = _detail(mr)
    mr.was_read()
    return shown


@route("GET", "/diffs")
def list_diffs(mr, request):
    changes = mr.versions[-1].changes if mr.versions else []
    return paged(mr.instance, request, changes, lambda change: change_json(mr.instance, change), most=30)


@route("GET", "/changes")
def list_changes(mr, request):
    """With raw diffs, `overflow` is false even for a cut diff."""
    version = mr.versions[-1] if mr.versions else None
    changes = [change_json(mr.instance, change) for change in version.changes] if version else []
    overflow = bool(version and version.cut) and request.query.get("access_raw_diffs") != "true"
    return {**_detail(mr), "changes": changes, "overflow": overflow}


@route("GET", "/versions")
def list_versions(mr, request):
    def render(version):
        commits = {name.replace("_", "_commit_"): sha for name, sha in version.refs.items()}
        return {"id": version.id, "created_at": version.created_at, **commits}

    return paged(mr.instance, request, mr.versions[::-1], render)


@route("GET", "/discussions")
def list_discussions(mr, request):
    return paged(mr.instance, request, list(mr.discussions.values()), _discussion)


@route("GET", "/discussions/{discussion}")
def show_discussion(mr, request, discussion):
    return _discussion(_find_discussion(mr, discussion))


@route("POST", "/discussions")
def create_discussion(mr, request):
    fields = _fields(request)
    if position := fields.get("position"):
        _required(position, "base_sha", "start_sha", "head_sha", "position_type")
    if mr.instance.limit_threads:
        _count_note(mr.instance, request.user)
    note = mr.add_note(request.user, _required(fields, "body"), thread=True, position=position)
    return Response(201, _discussion(note.discussion))


@route("PUT", "/discussions/{discussion}")
def resolve(mr, request, discussion):
    found = _find_discussion(mr, discussion)
    mr.resolve(request.user, found, _required(_fields(request), "resolved"))
    return _discussion(found)


@route("POST", "/discussions/{discussion}/notes")
def reply(mr, request, discussion):
    note = mr.reply(request.user, _find_discussion(mr, discussion), _required(_fields(request), "body"))
    return Response(201, _note(note))


@route("GET", "/notes")
def list_notes(mr, request):
    system = {"only_comments": False, "only_activity": True}.get(request.query.get("activity_filter"))
    notes = [note for note in mr.notes.values() if system in (None, note.system)]
    notes = notes if request.query.get("sort") == "asc" else notes[::-1]
    return paged(mr.instance, request, notes, lambda note: _note(note) if note.discussion.readable else None)


@route("POST", "/notes")
def create_note(mr, request):
    _count_note(mr.instance, request.user)
    return Response(201, _note(mr.add_note(request.user, _required(_fields(request), "body"))))


@route("PUT", "/notes/{note}")
def edit_note(mr, request, note):
    found = _find_note(mr, note)
    mr.edit(request.user, found, _required(_fields(request), "body"))
    return _note(found)


@route("DELETE", "/notes/{note}")
def delete_note(mr, request, note):
    mr.delete(request.user, _find_note(mr, note))
    return Response(204)


@route("GET", "/pipelines")
def list_pipelines(mr, request):
    """Those that the caller may not see are left out silently."""
    visible = [each for each in mr.pipelines() if request.user.role >= each.project.pipeline_role]
    return paged(mr.instance, request, visible, lambda pipeline: pipeline.json())


@route("GET", "/reviewers")
def list_reviewers(mr, request):
    def render(name):
        return {"user": mr.instance.accounts[name].json(), "state": mr.reviewers[name]}

    return paged(mr.instance, request, list(mr.reviewers), render)


@route("GET", "/approvals")
def approvals(mr, request):
    instance = mr.instance
    approved_by = [
        {"user": instance.accounts[name].json(), **({"approved_at": at} if instance.approval_times else {})}
        for name, at in mr.approvals.items()
    ]
    return {"approved_by": approved_by, "merge_request_approvers_available": instance.premium}


@route("GET", "/approval_state")
def approval_state(mr, request):
    return {"rules": [mr.approval_rule()]} if mr.instance.premium else refuse(404, "404 Not Found")


@route("POST", "/approve")
def approve(mr, request):
    mr.check_sha(_fields(request).get("sha"))
    if mr.versions and mr.versions[-1].target != mr.target_branch:
        refuse(409, "409 Conflict")  # The head is the same, and the diff is about to change.
    if not mr.approve(request.user):
        refuse(401, "401 Unauthorized")
    return Response(201, approvals(mr, request))


@route("POST", "/unapprove")
def unapprove(mr, request):
    if not mr.unapprove(request.user):
        refuse(404, "404 Not Found")
    return Response(201, approvals(mr, request))


@route("PUT", "/merge")
def merge(mr, request):
    mr.merge(request.user, _fields(request).get("sha"), _fields(request).get("squash"))
    return _detail(mr)


@route("PUT", "/rebase")
def rebase(mr, request):
    """It takes no pin, and a failure shows only later. As in git, an up-to-date branch stays as it is."""
    if mr.state != "opened":  # `rebase_async` in app/models/merge_request.rb
        refuse(409, "409 Conflict: Resource lock")
    tip = mr.history.branches[mr.target_branch]
    is_behind = tip not in mr.history.first_parents(mr.history.branches[mr.source_branch])
    if is_behind and mr.history.update(mr.source_branch, tip, rebase=True):
        mr.pushed()
    return Response(202, {"rebase_in_progress": True})
