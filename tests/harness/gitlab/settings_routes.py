"""The endpoints for a project's topics, labels, members, shares, variables, webhooks and protection."""

from functools import partial

from harness.front import Response
from harness.gitlab.paging import paged
from harness.gitlab.state import DEVELOPER, MAINTAINER, refuse

_ROUTES = []
_DONE = 204
DEFAULTS = {"topics": [], "squash_option": "default_off", "remove_source_branch_after_merge": True}


def install(routes, instance):
    for spec, function, role in _ROUTES:
        routes.add(spec, partial(_serve, instance, function, role))


def _serve(instance, function, role, request, project, **parts):
    found = instance.find_project(request, project)
    owns = found.path.startswith(f"{request.user.username}/")
    if not (owns or request.user.admin or request.user.role >= role):
        refuse(403, "403 Forbidden")
    return function(instance, request, found, **parts)


def route(method, rest, role=MAINTAINER):
    """A route beneath a project, for callers who have at least that role."""

    def register(function):
        _ROUTES.append((f"{method} /projects/{{project}}{rest}", function, role))
        return function

    return register


def shown(instance, project):
    """What these settings add to a project's record."""
    licensed = {"approvals_before_merge": 0} if instance.premium else {}
    return {**DEFAULTS, **licensed, "shared_with_groups": list(project.rows["shares"])}


def row_of(rows, key, value):
    return next((row for row in rows if str(row[key]) == str(value)), None)


def _existing(rows, key, value):
    return row_of(rows, key, value) or refuse(404, "404 Not found")


def _add(instance, rows, fields):
    rows.append(row := {"id": next(instance.ids), **fields})
    return Response(201, _public(row))


def _edit(row, fields):
    row.update(fields)
    return _public(row)


def _remove(rows, key, value):
    rows.remove(_existing(rows, key, value))
    return Response(_DONE)


def _public(row):
    return {key: value for key, value in row.items() if key != "token"}


@route("PUT", "")
def edit_project(instance, request, project):
    project.settings.update(request.json)
    return {"id": project.id, **project.settings}


def _groups_above(instance, project):
    return [each for each in instance.namespaces.values() if project.path.startswith(f"{each.full_path}/")]


def _labels(instance, project):
    return [
        *project.rows["labels"],
        *(row for each in _groups_above(instance, project) for row in each.labels),
    ]


@route("GET", "/labels", DEVELOPER)
def labels(instance, request, project):
    return paged(instance, request, _labels(instance, project), dict)


@route("POST", "/labels", DEVELOPER)
def create_label(instance, request, project):
    if row_of(_labels(instance, project), "name", request.json["name"]):
        refuse(409, "Label already exists")
    return _add(instance, project.rows["labels"], {"description": None, **request.json})


@route("PUT", "/labels/{id}", DEVELOPER)
def edit_label(instance, request, project, id):
    row, fields = _existing(project.rows["labels"], "id", id), request.json
    return _edit(row, {"name": fields.pop("new_name", row["name"]), **fields})


@route("GET", "/members", DEVELOPER)
def members(instance, request, project):
    return paged(instance, request, project.rows["members"], dict)


@route("POST", "/members")
def add_member(instance, request, project):
    id, level = request.json["user_id"], request.json["access_level"]
    account = next((each for each in instance.accounts.values() if each.id == id), None)
    if not account:
        refuse(404, "404 User Not Found")
    if row_of(project.rows["members"], "id", id):
        refuse(409, "Member already exists")
    if level < account.role:
        refuse(400, {"access_level": ["should be greater than or equal to the inherited membership"]})
    return _add(instance, project.rows["members"], {**account.json(), "access_level": level})


@route("PUT", "/members/{id}")
def edit_member(instance, request, project, id):
    return _edit(_existing(project.rows["members"], "id", id), request.json)


@route("POST", "/share")
def share(instance, request, project):
    id = request.json["group_id"]
    group = next((each for each in instance.namespaces.values() if each.id == id), None)
    if not group:
        refuse(404, "404 Not Found")
    if group in _groups_above(instance, project):
        refuse(409, "Project cannot be shared with the group it is in or one of its ancestors.")
    if row_of(project.rows["shares"], "group_id", id):
        refuse(409, "Project already shared with this group")
    link = {"group_id": id, "group_full_path": group.full_path}
    return _add(
        instance, project.rows["shares"], {**link, "group_access_level": request.json["group_access"]}
    )


@route("DELETE", "/share/{id}")
def unshare(instance, request, project, id):
    return _remove(project.rows["shares"], "group_id", id)


@route("GET", "/variables")
def variables(instance, request, project):
    return paged(instance, request, project.rows["variables"], dict)


@route("POST", "/variables")
def create_variable(instance, request, project):
    new = {"environment_scope": "*", **request.json}
    scoped = [
        row for row in project.rows["variables"] if row["environment_scope"] == new["environment_scope"]
    ]
    if row_of(scoped, "key", new["key"]):
        refuse(400, {"key": [f"({new['key']}) has already been taken"]})
    return _add(instance, project.rows["variables"], new)


@route("PUT", "/variables/{key}")
def edit_variable(instance, request, project, key):
    fields = request.json
    wanted = {"key": key, **fields.pop("filter", {})}
    found = [row for row in project.rows["variables"] if wanted.items() <= row.items()]
    if len(found) > 1:
        refuse(
            409,
            "There are multiple variables with provided parameters. Please use 'filter[environment_scope]'",
        )
    return _edit(_existing(found, "key", key), fields)


@route("GET", "/hooks")
def hooks(instance, request, project):
    return paged(instance, request, project.rows["hooks"], _public)


@route("POST", "/hooks")
def create_hook(instance, request, project):
    """Nothing about a hook need be unique, so the same request makes a second."""
    return _add(instance, project.rows["hooks"], {"push_events": True, **request.json})


@route("PUT", "/hooks/{id}")
def edit_hook(instance, request, project, id):
    return _edit(_existing(project.rows["hooks"], "id", id), request.json)


@route("DELETE", "/hooks/{id}")
def delete_hook(instance, request, project, id):
    return _remove(project.rows["hooks"], "id", id)


@route("GET", "/approval_rules", DEVELOPER)
def approval_rules(instance, request, project):
    return paged(instance, request, project.rows["approval_rules"], dict)


@route("POST", "/approval_rules")
def create_approval_rule(instance, request, project):
    """It is stored even where no licence enforces it."""
    if row_of(project.rows["approval_rules"], "rule_type", "any_approver"):
        refuse(400, {"rule_type": ["any-approver for the project already exists"]})
    return _add(instance, project.rows["approval_rules"], request.json)


@route("PUT", "/approval_rules/{id}")
def edit_approval_rule(instance, request, project, id):
    return _edit(_existing(project.rows["approval_rules"], "id", id), request.json)


def protections(instance, project):
    """The first push makes a rule for its branch, at the levels of the group."""
    if "protections" not in project.rows:
        if not project.store.branch("main"):
            return []
        if instance.protects_default_branch:
            relaxed = instance.group(project.path.rpartition("/")[0]).developers_push
            _add(
                instance,
                project.rows["protections"],
                _rule(instance, "main", DEVELOPER if relaxed else MAINTAINER),
            )
    return project.rows["protections"]


def _rule(instance, name, level):
    pushers = [{"id": next(instance.ids), "access_level": level}]
    return {"name": name, "allow_force_push": False, "push_access_levels": pushers}


@route("GET", "/protected_branches/{name}", role=0)
def protection(instance, request, project, name):
    grant = {"access_level": project.merge_role, "user_id": None, "group_id": None}
    return {**_existing(protections(instance, project), "name", name), "merge_access_levels": [grant]}


@route("POST", "/protected_branches")
def protect(instance, request, project):
    name, level = request.json["name"], request.json.get("push_access_level", MAINTAINER)
    if row_of(protections(instance, project), "name", name):
        refuse(409, f"Protected branch '{name}' already exists")
    return _add(instance, project.rows["protections"], _rule(instance, name, level))


@route("PATCH", "/protected_branches/{name}")
def edit_protection(instance, request, project, name):
    """Without a licence, the levels are ignored."""
    rule, fields = _existing(protections(instance, project), "name", name), request.json
    edits = fields.pop("allowed_to_push", [])
    if instance.premium:
        gone = [edit["id"] for edit in edits if edit.get("_destroy")]
        kept = [pusher for pusher in rule["push_access_levels"] if pusher["id"] not in gone]
        added = [{"id": next(instance.ids), **edit} for edit in edits if "id" not in edit]
        fields["push_access_levels"] = kept + added
    return _edit(rule, fields)


@route("DELETE", "/protected_branches/{name}")
def unprotect(instance, request, project, name):
    return _remove(protections(instance, project), "name", name)
