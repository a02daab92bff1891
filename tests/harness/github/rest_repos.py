"""REST: accounts, repositories and their git objects; and git's own HTTP."""

import base64
import hashlib
import posixpath
import re

from harness.front import Response
from harness.github import payloads, rest_settings
from harness.github.rest import REPO, paged, route
from harness.github.state import NOT_ACCESSIBLE, invalid, missing, refuse
from harness.github.stores import Bare, object_id
from harness.simulator import Refuse, git, git_http
from harness.world import BOT

_KINDS = {"120000": "symlink", "160000": "submodule"}
_NO_WORKFLOWS = """#!/bin/sh
while read -r old new ref; do
  if [ -n "$(git ls-tree "$new" .github/workflows)" ]; then
    echo 'refusing to allow a GitHub App to create or update workflow without `workflows` permission' >&2
    exit 1
  fi
done
"""


def _person(world, request):
    if (account := world.caller(request)).type == "Bot":
        raise refuse(403, NOT_ACCESSIBLE)
    return account


def _store(repo):
    if repo.store.empty:
        raise refuse(409, "Git Repository is empty.")
    return repo.store


def _encoded(content):
    return {"encoding": "base64", "content": base64.encodebytes(content).decode()}


@route("GET /user")
def get_self(world, request):
    return payloads.profile(world, _person(world, request)) | rest_settings.plan(world)


@route("GET /users/{login}")
def get_user(world, request, login):
    if account := world.by_login(login):
        return payloads.profile(world, account)
    raise missing()


@route("GET /orgs/{org}/teams")
def list_teams(world, request, org):
    if world.caller(request).name == BOT and not world.members_read:
        raise refuse(403, NOT_ACCESSIBLE)
    return paged(world, request, list(enumerate(world.teams, 1)), lambda row: payloads.team(world, *row))


def _all_repositories(world, request, key=None):
    rows = [repo for repo in world.repos.values() if not getattr(repo.store, "prefix", "")]
    return paged(world, request, rows, lambda repo: payloads.repository(world, repo), key)


@route("GET /user/repos")
def own_repositories(world, request):
    _person(world, request)
    return _all_repositories(world, request)


@route("GET /installation/repositories")
def installed_repositories(world, request):
    if world.caller(request).type != "Bot":
        raise refuse(403, "You must authenticate with an installation access token.")
    return _all_repositories(world, request, "repositories")


@route("POST /user/repos")
def create_own(world, request):
    return _create(world, request, _person(world, request))


@route("POST /orgs/{org}/repos")
def create_in_organisation(world, request, org):
    if not (owner := world.by_login(org)) or owner.type != "Organization":
        raise missing()
    return _create(world, request, owner)


def _create(world, request, owner):
    if world.writer(request).slug == "github-actions":
        raise refuse(403, NOT_ACCESSIBLE)
    fields = request.json
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", fields["name"]).removesuffix(".git")
    path, description = f"{owner.login}/{name}", fields.get("description") or ""
    if path.lower() in world.repos:
        raise invalid("Repository", "name", "name already exists on this account")
    if len(name) > 100:
        raise invalid("Repository", "name", "name is too long (maximum is 100 characters)")
    if len(description) > 350:
        raise invalid("Repository", "description", "description cannot be more than 350 characters")
    if re.search(r"[\x00-\x1f]", description):
        raise invalid("Repository", "description", "description control characters are not allowed")
    if fields.get("visibility") == "internal" and world.plan != "enterprise":
        raise invalid(
            "Repository", "visibility", "Only organizations of an enterprise can set it to internal"
        )
    repo = world.add_repo(
        path,
        Bare(world.folder / f"{next(world.ids)}.git"),
        description=description or None,
        private=fields.get("private", False),
        hidden_for=world.new_repository_lag,
        creator=world.caller(request),
    )
    if fields.get("visibility") == "internal":
        repo.private, repo.settings["visibility"] = True, "internal"
    rest_settings.furnish(world, repo)
    return Response(201, rest_settings.shown(world, repo))


@route(f"GET {REPO}")
def get_repository(world, request, repo):
    viewer = world.caller(request)
    person = viewer.type != "Bot"  # An installation has no role, whatever it may do.
    admins = [
        row["login"] for row in rest_settings.direct_collaborators(world, repo) if row["role"] == "admin"
    ]
    role = {
        "admin": person and (viewer.name in world.organisation_owners or viewer.login in admins),
        "pull": person,
        "push": person and (viewer.name != BOT or world.bot_role_pushes),
    }
    return {**rest_settings.shown(world, repo), "permissions": role}


@route(f"GET {REPO}/git/ref/heads/{{branch*}}")
def get_ref(world, request, repo, branch):
    if not (sha := _store(repo).branch(branch)):
        raise missing()
    target = {"type": "commit", "sha": sha, "url": world.url}
    return {"ref": f"refs/heads/{branch}", "node_id": f"REF_{sha}", "url": world.url, "object": target}


@route(f"GET {REPO}/git/commits/{{sha}}")
def get_git_commit(world, request, repo, sha):
    if _store(repo).commit(sha) != sha:
        raise missing()
    return payloads.git_commit(world, repo, sha)


@route(f"GET {REPO}/commits/{{ref*}}")
def get_commit(world, request, repo, ref):
    if sha := _store(repo).commit(ref):
        return payloads.commit(world, repo, sha)
    raise refuse(422, f"No commit found for SHA: {ref}")


@route(f"GET {REPO}/compare/{{span*}}")
def compare(world, request, repo, span):
    base, head = map(repo.store.commit, span.split("..."))
    if not (base and head and (common := repo.store.merge_base(base, head))):
        raise missing()
    status = "identical" if base == head else {base: "ahead", head: "behind"}.get(common, "diverged")
    own = repo.store.beyond(head, base)
    listed = own[: min(int(request.query["per_page"]), 100)] if "per_page" in request.query else own[-250:]
    return {
        **dict.fromkeys(("url", "html_url", "permalink_url", "diff_url", "patch_url"), world.url),
        **dict.fromkeys(("ahead_by", "total_commits"), len(own)),
        "behind_by": len(repo.store.beyond(base, head)),
        "status": status,
        "base_commit": payloads.commit(world, repo, base),
        "merge_base_commit": payloads.commit(world, repo, common),
        "commits": [payloads.commit(world, repo, sha) for sha in listed],
        "files": [payloads.changed_file(world, repo, c, head) for c in repo.store.changes(base, head)[:300]],
    }


def _entries(world, files):
    """A tree's own entries. Those of its folders are remembered under their ids."""
    folders, entries = {}, []
    for path, file in files.items():
        name, _, below = path.partition("/")
        if below:
            folders.setdefault(name, {})[below] = file
        else:
            kind = "commit" if file.mode == "160000" else "blob"
            entries.append({"path": name, "mode": file.mode, "type": kind, "sha": object_id(file)})
    for name, inside in folders.items():
        listed = _entries(world, inside)
        world.trees[sha := hashlib.sha1(repr(listed).encode()).hexdigest()] = listed
        entries.append({"path": name, "mode": "040000", "type": "tree", "sha": sha})
    return sorted(entries, key=lambda entry: entry["path"])


def _descend(world, entries, prefix=""):
    for entry in entries:
        yield {**entry, "path": prefix + entry["path"]}
        if entry["type"] == "tree":
            yield from _descend(world, world.trees[entry["sha"]], f"{prefix}{entry['path']}/")


@route(f"GET {REPO}/git/trees/{{sha}}")
def get_tree(world, request, repo, sha):
    if (entries := world.trees.get(sha)) is None:
        if not (commit := _store(repo).commit(sha)):
            raise missing()
        entries = _entries(world, repo.store.files(commit))
    rows = list(_descend(world, entries)) if "recursive" in request.query else entries
    return {
        "sha": sha,
        "tree": rows[: world.max_tree_entries],
        "truncated": len(rows) > world.max_tree_entries,
    }


@route(f"GET {REPO}/contents/{{path*}}")
def get_content(world, request, repo, path):
    ref = request.query.get("ref", "main")
    if not (commit := repo.store.commit(ref)):
        raise refuse(404, f"No commit found for the ref {ref}")
    files = repo.store.files(commit)
    if (file := files.get(path)) is None:
        if any(name.startswith(path + "/") for name in files):
            return {**payloads.content(world, repo, path, "dir", commit, 0), "entries": []}
        raise missing()
    if file.mode == "120000":  # A link to a file is followed.
        target = posixpath.normpath(posixpath.join(posixpath.dirname(path), file.content.decode()))
        file = files.get(target, file)
    if "raw" in request.headers.get("accept", ""):
        return Response(200, file.content, {"Content-Type": "application/vnd.github.raw"})
    world.blobs[sha := object_id(file)] = file.content
    body = payloads.content(world, repo, path, _KINDS.get(file.mode, "file"), sha, len(file.content))
    if file.mode in _KINDS:
        return body
    inline = len(file.content) <= world.max_inline_content
    return body | (_encoded(file.content) if inline else {"encoding": "none", "content": ""})


@route(f"GET {REPO}/git/blobs/{{sha}}")
def get_blob(world, request, repo, sha):
    if (content := world.blobs.get(sha)) is None:
        raise missing()
    return {"sha": sha, "node_id": f"B_{sha}", "url": world.url, "size": len(content), **_encoded(content)}


def serve_git(world, request, owner, name, rest):
    """Pushes follow a rename, and never create a repository."""
    try:
        with world.routes.lock:
            account, repo = world.caller(request), world.repo(owner, name)
    except Refuse as refusal:
        return Response(refusal.response.status, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'})
    if "git-receive-pack" in request.target:
        if not world.may_write(account, contents=True):
            return Response(403, b"Write access to repository not granted.", {"Content-Type": "text/plain"})
        hook = repo.store.git_dir / "hooks" / "pre-receive"
        if world.workflows_write:
            hook.unlink(missing_ok=True)
        else:
            hook.parent.mkdir(exist_ok=True)
            hook.write_text(_NO_WORKFLOWS)
            hook.chmod(0o755)
    response = git_http(request, repo.store.git_dir, rest)
    if rest.endswith("git-receive-pack") and not repo.first_pusher:
        for line in git(repo.store.git_dir, "for-each-ref", "--count=1").splitlines():
            sha, _, ref = line.split()
            repo.first_pusher = account
            repo.activity.insert(0, (ref, None, sha, "2026-01-01T00:00:00Z", "branch_creation"))
    return response
