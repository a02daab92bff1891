"""REST: a repository's topics, labels, access, variables, merge methods, webhooks and branch protection."""

import re
from dataclasses import replace

from harness.front import Response
from harness.github import payloads
from harness.github.rest import REPO, paged, route
from harness.github.state import invalid, missing, refuse
from harness.world import OWNER

DEFAULTS = {
    "topics": [],
    **dict.fromkeys(("allow_merge_commit", "allow_squash_merge", "allow_rebase_merge"), True),
    "delete_branch_on_merge": False,
}
_ROLES = {"pull": "read", "push": "write"}
_DONE = 204
_UPGRADE = "Upgrade to GitHub Pro or make this repository public to enable this feature."


def furnish(world, repo):
    """What GitHub gives to a new repository."""
    repo.rows["labels"] += [_label(world, name="bug", color="d73a4a", description="Something isn't working")]


def shown(world, repo):
    visibility = {"visibility": "private" if repo.private else "public"}
    return {**payloads.repository(world, repo), **DEFAULTS, **visibility, **repo.settings}


def plan(world):
    return {"plan": {"name": world.plan, "space": 1, "private_repos": 1, "collaborators": 0}}


def _row(rows, key, value):
    return next((row for row in rows if str(row[key]).lower() == value.lower()), None)


def _existing(rows, key, value):
    if row := _row(rows, key, value):
        return row
    raise missing()


@route("GET /orgs/{org}")
def get_organisation(world, request, org):
    if not (account := world.by_login(org)) or account.type != "Organization":
        raise missing()
    links = {f"{name}_url": world.url for name in ("hooks", "issues", "members", "public_members")}
    projects = {"has_organization_projects": False, "has_repository_projects": False}
    profile = {key: value for key, value in payloads.profile(world, account).items() if value is not None}
    body = {**profile, **links, **projects, "description": None, "archived_at": None}
    return body | (plan(world) if world.shows_plan else {})


@route(f"PATCH {REPO}")
def edit_repository(world, request, repo):
    world.writer(request)
    settings = DEFAULTS | repo.settings | request.json
    if not any(settings[name] for name in DEFAULTS if name.startswith("allow_")):
        raise invalid("Repository", "merge_commit_allowed", "Sorry, you need to allow at least one strategy")
    repo.settings = settings
    return shown(world, repo)


@route(f"PUT {REPO}/topics")
def replace_topics(world, request, repo):
    names = [name.lower() for name in request.json["names"]]
    if len(names) > 20 or not all(re.fullmatch("[a-z0-9][a-z0-9-]{0,49}", name) for name in names):
        raise refuse(422, "Validation Failed", ["must start with a lowercase letter or number"])
    repo.settings["topics"] = names
    return {"names": names}


def _label(world, **fields):
    blank = dict.fromkeys(("description", "archived_at", "archived_by"))
    return {"id": next(world.ids), "node_id": "LA", "url": world.url, "default": False, **blank, **fields}


@route(f"GET {REPO}/labels")
def list_labels(world, request, repo):
    return paged(world, request, repo.rows["labels"], dict)


@route(f"POST {REPO}/labels")
def create_label(world, request, repo):
    if _row(repo.rows["labels"], "name", request.json["name"]):
        raise refuse(422, "Validation Failed", [{"resource": "Label", "code": "already_exists"}])
    repo.rows["labels"].append(label := _label(world, **request.json))
    return Response(201, dict(label))


@route(f"PATCH {REPO}/labels/{{label}}")
def edit_label(world, request, repo, label):
    row, fields = _existing(repo.rows["labels"], "name", label), request.json
    row.update(name=fields.pop("new_name", row["name"]), **fields)
    return dict(row)


@route(f"GET {REPO}/collaborators")
def list_collaborators(world, request, repo):
    def render(row):
        return {**payloads.user(world, world.by_login(row["login"])), "role_name": row["role"]}

    rows = direct_collaborators(world, repo)
    if request.query.get("affiliation", "all") == "all" and repo.owner.login == OWNER:
        rows += [{"login": world.login(name), "role": "admin"} for name in world.organisation_owners]
    return paged(world, request, rows, render)


def direct_collaborators(world, repo):
    """A member who creates a repository is given a role on it. An owner or an App needs none."""
    creator = repo.creator
    is_member = creator and creator.type == "User" and creator.name not in world.organisation_owners
    return ([{"login": creator.login, "role": "admin"}] if is_member else []) + repo.rows["collaborators"]


def _invitation(world, repo, row):
    return {
        **dict.fromkeys(("url", "html_url", "node_id"), world.url),
        "id": row["id"] % 2**31,
        "permissions": row["role"],
        "inviter": None,
        "invitee": payloads.user(world, world.by_login(row["login"])),
        "repository": payloads.repository(world, repo),
        "created_at": payloads.EPOCH,
    }


@route(f"GET {REPO}/invitations")
def list_invitations(world, request, repo):
    return paged(world, request, repo.rows["invitations"], lambda row: _invitation(world, repo, row))


@route(f"PATCH {REPO}/invitations/{{id}}")
def edit_invitation(world, request, repo, id):
    row = _existing(repo.rows["invitations"], "id", id)
    row["role"] = request.json["permissions"]
    return _invitation(world, repo, row)


@route(f"PUT {REPO}/collaborators/{{login}}")
def add_collaborator(world, request, repo, login):
    """Somebody in none of the organisation's teams stands for an outsider, who is only invited."""
    if not (account := world.by_login(login)):
        raise missing()
    role = _ROLES.get(asked := request.json["permission"], asked)
    is_member = repo.owner.login == OWNER and any(account.name in team for team in world.teams.values())
    if row := _row(repo.rows["collaborators"], "login", login):
        row["role"] = role
    elif is_member:
        repo.rows["collaborators"].append({"login": account.login, "role": role})
    else:
        if not (row := _row(repo.rows["invitations"], "login", login)):
            row = {"id": next(world.ids) % 2**31, "login": account.login, "role": role}
            repo.rows["invitations"].append(row)
        return Response(201, _invitation(world, repo, row))
    return Response(_DONE)


def _team(world, org, slug):
    if org != OWNER or slug.lower() not in world.teams:
        raise missing()
    return payloads.team(world, list(world.teams).index(slug.lower()) + 1, slug.lower())


@route("GET /orgs/{org}/teams/{slug}")
def get_team(world, request, org, slug):
    counts = {
        "members_count": 1,
        "repos_count": 0,
        **dict.fromkeys(("created_at", "updated_at"), payloads.EPOCH),
    }
    return {**_team(world, org, slug), **counts, "organization": get_organisation(world, request, org)}


@route(f"GET {REPO}/teams")
def list_repository_teams(world, request, repo):
    return paged(world, request, repo.rows["teams"], dict)


@route(f"PUT /orgs/{{org}}/teams/{{slug}}{REPO}")
def add_team(world, request, org, slug, repo):
    others = [row for row in repo.rows["teams"] if row["slug"] != slug.lower()]
    repo.rows["teams"] = [*others, _team(world, org, slug) | request.json | {"access_source": "direct"}]
    return Response(_DONE)


@route(f"GET {REPO}/actions/variables")
def list_variables(world, request, repo):
    times = dict.fromkeys(("created_at", "updated_at"), payloads.EPOCH)
    capped = replace(request, target=request.target.replace("per_page=100", "per_page=30"))
    return paged(world, capped, repo.rows["variables"], lambda row: row | times, "variables")


@route(f"POST {REPO}/actions/variables")
def create_variable(world, request, repo):
    if _row(repo.rows["variables"], "name", name := request.json["name"]):
        raise refuse(409, "Already exists - Variable already exists")
    repo.rows["variables"].append({"name": name.upper(), "value": request.json["value"]})
    return Response(201, {})


@route(f"PATCH {REPO}/actions/variables/{{variable}}")
def edit_variable(world, request, repo, variable):
    _existing(repo.rows["variables"], "name", variable)["value"] = request.json["value"]
    return Response(_DONE)


def _hook(world, row):
    return {
        **dict.fromkeys(("url", "ping_url", "test_url"), world.url),
        **dict.fromkeys(("created_at", "updated_at"), payloads.EPOCH),
        **row,
        "type": "Repository",
        "name": "web",
        "config": row["config"] | ({"secret": "********"} if "secret" in row["config"] else {}),
        "last_response": {"code": None, "status": "unused", "message": None},
    }


@route(f"GET {REPO}/hooks")
def list_hooks(world, request, repo):
    return paged(world, request, repo.rows["hooks"], lambda row: _hook(world, row))


@route(f"POST {REPO}/hooks")
def create_hook(world, request, repo):
    """Two hooks may share a URL, unless they also share an event."""
    new = {"id": next(world.ids), "active": True, "events": ["push"], **request.json}
    for row in repo.rows["hooks"]:
        if row["config"]["url"] == new["config"]["url"] and set(row["events"]) & set(new["events"]):
            raise invalid("Hook", "config", "Hook already exists on this repository")
    repo.rows["hooks"].append(new)
    return Response(201, _hook(world, new))


@route(f"PATCH {REPO}/hooks/{{id}}")
def edit_hook(world, request, repo, id):
    """A `config` without the secret removes it."""
    (row := _existing(repo.rows["hooks"], "id", id)).update(request.json)
    return _hook(world, row)


@route(f"DELETE {REPO}/hooks/{{id}}")
def delete_hook(world, request, repo, id):
    repo.rows["hooks"].remove(_existing(repo.rows["hooks"], "id", id))
    return Response(_DONE)


def _protection(world, rule):
    body = {"url": world.url}
    if checks := rule["required_status_checks"]:
        listed = [{"context": context, "app_id": None} for context in checks["contexts"]]
        body["required_status_checks"] = {
            **checks,
            "checks": listed,
            "url": world.url,
            "contexts_url": world.url,
        }
    if reviews := rule["required_pull_request_reviews"]:
        body["required_pull_request_reviews"] = {**reviews, "url": world.url}
    body["enforce_admins"] = {"url": world.url, "enabled": rule["enforce_admins"]}
    switches = ("allow_force_pushes", "allow_deletions", "lock_branch", "block_creations")
    switches += ("required_linear_history", "required_conversation_resolution")
    return body | {name: {"enabled": bool(rule.get(name))} for name in switches}


def _require_plan(world, repo):
    if repo.private and world.plan == "free":
        raise refuse(403, _UPGRADE)


@route(f"GET {REPO}/branches/{{branch}}/protection")
def get_protection(world, request, repo, branch):
    _require_plan(world, repo)
    if rule := _row(repo.rows["protections"], "branch", branch):
        return _protection(world, rule)
    raise refuse(404, "Branch not protected")


@route(f"PUT {REPO}/branches/{{branch}}/protection")
def protect(world, request, repo, branch):
    _require_plan(world, repo)
    if world.new_branch_lag or not repo.store.branch(branch):
        world.new_branch_lag = max(0, world.new_branch_lag - 1)
        raise refuse(404, "Branch not found")
    others = [row for row in repo.rows["protections"] if row["branch"] != branch]
    repo.rows["protections"] = [*others, rule := {"branch": branch, **request.json}]
    return _protection(world, rule)
