"""The endpoints for accounts, groups, projects and their repositories."""

import re
from functools import partial
from urllib.parse import parse_qs, urlsplit

from harness.front import Response
from harness.gitlab import settings_routes
from harness.gitlab.diffs import change_json, shown
from harness.gitlab.paging import paged
from harness.gitlab.state import DEVELOPER, MAINTAINER, refuse

_ROUTES = []


def install(routes, instance):
    for spec, function in _ROUTES:
        routes.add(spec, partial(function, instance))
    settings_routes.install(routes, instance)


def route(spec):
    def register(function):
        _ROUTES.append((spec, function))
        return function

    return register


def _namespace(instance, key, kinds=("group", "user")):
    found = (n for n in instance.namespaces.values() if key.lower() in (str(n.id), n.full_path.lower()))
    return next((n for n in found if n.kind in kinds), None) or refuse(404, "404 Namespace Not Found")


def _group(instance, request, key):
    found = _namespace(instance, key, ["group"])
    return found if instance.sees(request.user, found) else refuse(404, "404 Group Not Found")


def _member(account):
    return {**account.json(), "access_level": account.role}


def _account(instance, key):
    found = (account for account in instance.accounts.values() if str(account.id) == key)
    return next(found, None) or refuse(404, "404 Not found")


def _project(instance, user, project):
    return {
        "id": project.id,
        "name": project.name,
        "path": project.path.rpartition("/")[2],
        "path_with_namespace": project.path,
        "web_url": f"{instance.url}/{project.path}",
        "http_url_to_repo": f"{instance.url}/{project.path}.git",
        "permissions": {
            "project_access": None,
            "group_access": {"access_level": user.listed_role or user.role},
        },
        **settings_routes.shown(instance, project),
        **project.settings,
    }


def _commit(store, sha):
    return {"id": sha, "short_id": sha[:8], "message": store.message(sha), "parent_ids": store.parents(sha)}


@route("GET /version")
def version(instance, request):
    return {"version": instance.version, "revision": "0000000", "enterprise": instance.enterprise}


@route("GET /user")
def current_user(instance, request):
    return {
        **request.user.json(),
        "bot": request.user.bot,
        **({"is_admin": True} if request.user.admin else {}),
    }


@route("GET /personal_access_tokens/self")
def current_token(instance, request):
    return {"id": request.user.id, "user_id": request.user.id, "scopes": request.user.scopes, "active": True}


@route("GET /users")
def users(instance, request):
    name = request.query.get("username", "").lower()
    found = [account for account in instance.accounts.values() if name in ("", account.username)]
    return paged(instance, request, found, lambda account: account.json())


@route("GET /namespaces/{key}")
def namespace(instance, request, key):
    return {**_namespace(instance, key).json(), "plan": instance.plan}


@route("GET /groups/{key}")
def group(instance, request, key):
    found = _group(instance, request, key)
    protection = {
        "allowed_to_push": [{"access_level": DEVELOPER if found.developers_push else MAINTAINER}],
        "developer_can_initial_push": found.developers_push_first,
    }
    return {**found.json(), "visibility": found.visibility, "default_branch_protection_defaults": protection}


@route("GET /groups/{key}/labels")
def group_labels(instance, request, key):
    return paged(instance, request, _group(instance, request, key).labels, dict)


@route("GET /groups/{key}/descendant_groups")
def descendants(instance, request, key):
    """The caller's own groups, or with `all_available` those that the caller can see."""
    above = _group(instance, request, key).full_path + "/"
    listed = instance.sees if request.query.get("all_available") == "true" else instance.is_member
    found = [each for each in instance.namespaces.values() if each.full_path.startswith(above)]
    return paged(
        instance, request, [each for each in found if listed(request.user, each)], lambda each: each.json()
    )


def _with_members(instance, request, key):
    """Seeing a private group through one of its projects does not show its members."""
    found = _group(instance, request, key)
    allowed = request.user.admin or found.visibility != "private" or instance.is_member(request.user, found)
    return found if allowed else refuse(403, "403 Forbidden")


@route("GET /groups/{key}/members")
def members(instance, request, key):
    accounts = map(instance.accounts.get, sorted(_with_members(instance, request, key).members))
    wanted = request.query.get("user_ids[]")
    return paged(instance, request, [each for each in accounts if wanted in (None, str(each.id))], _member)


@route("GET /groups/{key}/members/{user}")
def member(instance, request, key, user):
    found, account = _with_members(instance, request, key), _account(instance, user)
    return _member(account) if account.username in found.members else refuse(404, "404 Not found")


@route("GET /groups/{key}/members/all/{user}")
def inherited_member(instance, request, key, user):
    found, account = _with_members(instance, request, key), _account(instance, user)
    return _member(account) if instance.is_member(account, found) else refuse(404, "404 Not found")


@route("GET /projects/{project}/members/all/{user}")
def project_member(instance, request, project, user):
    found, account = instance.find_project(request, project), _account(instance, user)
    direct = settings_routes.row_of(found.rows["members"], "id", user)
    return direct or (_member(account) if account.role else refuse(404, "404 Not found"))


@route("GET /projects")
def projects(instance, request):
    return paged(
        instance, request, list(instance.projects.values()), partial(_project, instance, request.user)
    )


@route("GET /groups/{key}/projects")
def group_projects(instance, request, key):
    deep = request.query.get("include_subgroups") == "true"
    return _projects_of(instance, request, _group(instance, request, key), deep)


@route("GET /users/{key}/projects")
def user_projects(instance, request, key):
    return _projects_of(instance, request, _namespace(instance, key, ["user"]), deep=False)


def _projects_of(instance, request, owner, deep):
    inside = re.compile(re.escape(owner.full_path) + ("/.+" if deep else "/[^/]+"))
    found = [project for project in instance.projects.values() if inside.fullmatch(project.path)]
    return paged(instance, request, found, partial(_project, instance, request.user))


@route("POST /projects")
def create_project(instance, request):
    fields = request.json
    if instance.project_limit is not None:
        if not instance.project_limit:
            instance.throttle("projects_create", 86_400)
        instance.project_limit -= 1
    owner = _namespace(instance, str(fields.get("namespace_id", request.user.username)))
    if request.user.username not in {owner.full_path, *instance.group(owner.full_path.split("/")[0]).members}:
        refuse(403, "403 Forbidden")
    slug = fields.get("path") or fields["name"]
    name, path = fields.get("name", slug), f"{owner.full_path}/{slug}"
    errors = {}
    if any(p.name == name and p.path.rpartition("/")[0] == owner.full_path for p in instance.paths.values()):
        errors["name"] = errors["project_namespace.name"] = ["has already been taken"]
    if instance.project(path):
        errors["path"] = ["has already been taken"]
    if not re.fullmatch(r"[A-Za-z0-9]+([_.-][A-Za-z0-9]+)*(?<!\.git)(?<!\.atom)", slug):
        errors["path"] = ["can only include non-accented letters, digits, '_', '-' and '.'"]
    if len(fields.get("description") or "") > 2000:
        errors["description"] = ["is too long (maximum is 2000 characters)"]
    if errors:
        refuse(400, errors)
    project = instance.add_project(path)
    project.name, project.unseen_for = name, instance.create_lag
    project.settings["creator_id"] = request.user.id
    project.settings.update({key: fields[key] for key in project.settings.keys() & fields.keys()})
    return Response(201, _project(instance, request.user, project))


@route("GET /projects/{project}")
def show_project(instance, request, project):
    return _project(instance, request.user, instance.find_project(request, project))


@route("GET /projects/{project}/approvals")
def approval_settings(instance, request, project):
    found = instance.find_project(request, project)
    return {"reset_approvals_on_push": found.reset_approvals_on_push}


@route("GET /projects/{project}/repository/branches/{name}")
def branch(instance, request, project, name):
    store = instance.find_project(request, project).store
    sha = store.branch(name) or refuse(404, "404 Branch Not Found")
    return {"name": name, "protected": name == "main", "commit": _commit(store, sha)}


@route("GET /projects/{project}/repository/commits/{ref}")
def commit(instance, request, project, ref):
    store = instance.find_project(request, project).store
    return _commit(store, store.resolve(ref) or refuse(404, "404 Commit Not Found"))


@route("GET /projects/{project}/repository/files/{path}/raw")
def raw_file(instance, request, project, path):
    store = instance.find_project(request, project).store
    sha = store.resolve(request.query.get("ref", "HEAD")) or refuse(404, "404 Commit Not Found")
    if (content := store.file(sha, path)) is None:
        refuse(404, "404 File Not Found")
    return Response(200, content, {"Content-Type": "text/plain"})


@route("GET /projects/{project}/repository/merge_base")
def merge_base(instance, request, project):
    store = instance.find_project(request, project).store
    refs = parse_qs(urlsplit(request.target).query)["refs[]"]
    commits = [store.resolve(ref) or refuse(400, f"Could not find ref: {ref}") for ref in refs]
    return _commit(store, store.merge_base(*commits) or refuse(404, "404 Merge Base Not Found"))


@route("GET /projects/{project}/repository/compare")
def compare(instance, request, project):
    store = instance.find_project(request, project).store
    ends = [store.resolve(request.query[end]) or refuse(404, "404 Ref Not Found") for end in ("from", "to")]
    changes = store.history.changes(*ends)
    kept = shown(instance, changes)
    return {
        "commits": [_commit(store, sha) for sha in store.history.beyond(ends[1], ends[0])],
        "diffs": [change_json(instance, change) for change in kept],
        "compare_timeout": kept != changes,
        "compare_same_ref": ends[0] == ends[1],
    }
