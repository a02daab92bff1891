"""A plan with one of every setting, a forge on which all are possible, and what that forge then holds."""

import json
from contextlib import contextmanager

from harness.front import Front, Response
from harness.gitlab.state import MAINTAINER
from harness.world import BOT, REVIEWER

SECRET_ENV, SECRET = "SHOP_SIGNING", 'a "secret" for hooks'
TEAM = "payments"


@contextmanager
def hook_receiver():
    """A URL on loopback for webhooks, since Gitea really delivers them."""
    with Front(lambda _: Response(204)) as front:
        yield f"{front.url}/hook"


def posting(ending):
    return lambda request: request.method == "POST" and request.path.endswith(ending)


def everything(hook_url):
    return {
        "topics": ["shop"],
        "labels": [{"name": "routine", "color": "00ff00"}],
        "access": {"users": {REVIEWER: "write"}, "teams": {TEAM: "maintain"}},
        "protect": {"approvals": 1, "checks": ["test"]},
        "webhooks": [{"url": hook_url, "events": ["pull_request"], "secret_env": SECRET_ENV}],
        "merge": {"methods": ["squash"], "delete_branch": True},
        "variables": {"REGION": "eu"},
    }


def as_held(hook_url):
    """What `held` gives once `everything` has been applied."""
    return {
        "topics": ["shop"],
        "labels": [("routine", "00ff00")],
        "users": [REVIEWER],
        "teams": [TEAM],
        "protect": {"approvals": 1, "checked": True, "direct_push": False},
        "webhooks": [(hook_url, SECRET)],
        "only_squash": True,
        "delete_branch": True,
        "variables": [("REGION", "eu")],
    }


def add_to_plan(project, **keys):
    with project.plan.open("a", encoding="utf-8") as plan:
        plan.writelines(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in keys.items())


def allow_everything(world):
    """The team exists, the bot has the rights, and the forge has the licence."""
    world.add_to_team(TEAM, BOT)
    world.add_to_team(TEAM, REVIEWER)
    if world.site.kind == "gitlab":
        world.premium, world.accounts[BOT].role, world.accounts[REVIEWER].role = True, MAINTAINER, 0
    elif world.site.kind == "gitea":
        team = next(team for team in world.api("GET", "orgs/acme/teams") if team["name"] == TEAM)
        units = {"repo.code": "write", "repo.pulls": "write"}
        world.api("PATCH", f"teams/{team['id']}", {"name": TEAM, "permission": "write", "units_map": units})


def held(world, path):
    """Read from the forge's own store, less what it gives to every new repository."""
    return {"gitlab": _on_gitlab, "github": _on_github, "gitea": _on_gitea}[world.site.kind](world, path)


def _on_gitlab(world, path):
    project = world.project(path)
    rows, settings = project.rows, project.settings
    rule = next(iter(rows.get("protections", ())), None)
    return {
        "topics": settings.get("topics", []),
        "labels": [(row["name"], row["color"][1:]) for row in rows["labels"]],
        "users": [row["username"] for row in rows["members"] if row["access_level"] == 30],
        "teams": [row["group_full_path"].removeprefix("acme/") for row in rows["shares"]],
        "protect": rule
        and {
            "approvals": sum(row["approvals_required"] for row in rows["approval_rules"]),
            "checked": settings["only_allow_merge_if_pipeline_succeeds"],
            "direct_push": any(pusher["access_level"] for pusher in rule["push_access_levels"]),
        },
        "webhooks": [(row["url"], row.get("token")) for row in rows["hooks"]],
        "only_squash": settings.get("squash_option") == "always",
        "delete_branch": settings.get("remove_source_branch_after_merge", True),
        "variables": [(row["key"], row["value"]) for row in rows["variables"]],
    }


def _on_github(world, path):
    repo = world.repos[path]
    rows, settings = repo.rows, repo.settings
    rule = next(iter(rows["protections"]), None)
    methods = [settings.get(f"allow_{name}") for name in ("squash_merge", "merge_commit", "rebase_merge")]
    return {
        "topics": settings.get("topics", []),
        "labels": [(row["name"], row["color"]) for row in rows["labels"] if row["color"] != "d73a4a"],
        "users": [row["login"] for row in rows["collaborators"] if row["role"] == "write"],
        "teams": [row["slug"] for row in rows["teams"]],
        "protect": rule
        and {
            "approvals": rule["required_pull_request_reviews"]["required_approving_review_count"],
            "checked": (rule["required_status_checks"] or {}).get("contexts") == ["test"],
            "direct_push": not rule["enforce_admins"],
        },
        "webhooks": [(row["config"]["url"], row["config"].get("secret")) for row in rows["hooks"]],
        "only_squash": methods == [True, False, False],
        "delete_branch": settings.get("delete_branch_on_merge", False),
        "variables": [(row["name"], row["value"]) for row in rows["variables"]],
    }


def _on_gitea(world, path):
    found = world.api("GET", f"repos/{path}")

    def rows(columns, table, condition="1"):
        return world.server.rows(
            f"SELECT {columns} FROM {table} WHERE repo_id = ? AND {condition}", found["id"]
        )

    users = rows("name", "collaboration JOIN user ON user.id = user_id", "mode = 2")
    teams = rows("name", "team_repo JOIN team ON team.id = team_id", "NOT includes_all_repositories")
    rules = rows(
        "required_approvals, enable_status_check, status_check_contexts, can_push", "protected_branch"
    )
    protect = None
    for approvals, checks_on, checks, can_push in rules:
        checked = bool(checks_on) and json.loads(checks) == ["test"]
        protect = {"approvals": approvals, "checked": checked, "direct_push": bool(can_push)}
    methods = ("merge_commits", "rebase", "rebase_explicit", "fast_forward_only_merge", "squash_merge")
    return {
        "topics": found["topics"],
        "labels": [(name, color[1:]) for name, color in rows("name, color", "label")],
        "users": [name for (name,) in users],
        "teams": [name for (name,) in teams],
        "protect": protect,
        "webhooks": rows("url, secret", "webhook"),
        "only_squash": [name for name in methods if found[f"allow_{name}"]] == ["squash_merge"],
        "delete_branch": found["default_delete_branch_after_merge"],
        "variables": rows("name, data", "action_variable"),
    }
