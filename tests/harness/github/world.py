"""The simulator as a `harness.world.World`."""

import functools
import hashlib
import json
import re
from collections import Counter

from forgeonce.forges.records import Site
from harness.front import Front, Response
from harness.github import graph, rest, rest_checks, rest_pulls, rest_repos  # noqa: F401 (they add routes)
from harness.github.pull import GitHubPull, locked
from harness.github.state import State, missing
from harness.github.stores import Bare, Memory
from harness.simulator import History, Routes, git_commit
from harness.world import AUTHOR, BOT, OWNER

VERSION = "3.17.0"
_GIT = re.compile(r"/([^/]+)/([^/]+)\.git(/.+)")


class GitHubWorld(State):
    """Paths in `routes` follow /api/v3. A route that a test adds checks tokens only if it calls `caller`."""

    def __init__(self, folder):
        super().__init__(folder)
        self.trees, self.blobs = {}, {}
        self.quota_used = Counter()  # Of the primary rate limit, by resource: "core" or "graphql".
        self.routes = Routes()
        self.routes.add("POST /api/graphql", functools.partial(graph.serve, self))
        for spec, function in rest.ROUTES:
            self.routes.add(spec, rest.bind(self, function))
        self.front = Front(self._serve)
        self.url = self.front.url
        self.site = Site("github", self.url)

    def _serve(self, request):
        if request.path.startswith("/api/"):
            response = self.routes.serve(
                request, request.path.removeprefix("/api/v3"), missing().response.body
            )
            response = self._metered(request, response)
            response.headers["X-GitHub-Enterprise-Version"] = VERSION
            if self.token_kind == "classic":
                response.headers["X-OAuth-Scopes"] = self.scopes
            return response
        if match := _GIT.fullmatch(request.path):
            return rest_repos.serve_git(self, request, *match.groups())
        return missing().response

    def _metered(self, request, response):
        """An ETag depends on the token and the body, though not on `Link`. Only a 304 is free."""
        if request.method == "GET" and response.status == 200:
            body = response.body if isinstance(response.body, bytes) else json.dumps(response.body).encode()
            varying = "".join(f"{request.headers.get(name)}:" for name in ("accept", "authorization"))
            etag = response.headers["ETag"] = f'W/"{hashlib.sha256(varying.encode() + body).hexdigest()}"'
            if request.headers.get("if-none-match") == etag:
                return Response(304, b"", {"ETag": etag})
        with self.routes.lock:
            self.quota_used["graphql" if request.path == "/api/graphql" else "core"] += 1
        return response

    @property
    def can_resolve(self):
        return self.may_write(self.account(BOT), contents=True)

    def token(self, user=BOT):
        return next(token for token, name in self.tokens.items() if name == user)

    def add_token(self, token, user=BOT):
        """One more token for an account. Deleting it from `tokens` makes it expire."""
        self.tokens[token] = user

    def login(self, user):
        return self.account(user).login

    @locked
    def open(self, base, head, *, fork=False, beside=None):
        if beside:
            target, branch = beside.target, f"feature-{len(beside.target.pulls) + 1}"
        else:
            target, branch = self.add_repo(self.free_path(), Memory(History())), "feature"
            target.store.history.commit("main", base)
        history, source = target.store.history, target
        if fork:
            path = f"{AUTHOR}/{target.name}"
            source = self.repos.get(path) or self.add_repo(path, Memory(history, "fork:"))
        history.commit(source.store.prefix + branch, head, [history.branches["main"]])
        pull = GitHubPull(self, target, source, branch, self.account(AUTHOR))
        pull.pushed(None, "branch_creation")
        return pull

    def add_to_team(self, team, user):
        self.teams.setdefault(team, set()).add(user)

    def free_path(self, owner=OWNER):
        return f"{owner}/shop-{next(self.ids) % 2**31}"

    @locked
    def create_repository(self, path, files=None):
        store = Bare(self.folder / f"{next(self.ids)}.git")
        if files:
            git_commit(store.git_dir, "main", files)
        self.add_repo(path, store)

    @locked
    def rename_repository(self, path, new_path):
        repo = self.repos[new_path.lower()] = self.redirects[path.lower()] = self.repos.pop(path.lower())
        owner, repo.name = new_path.split("/")
        repo.owner = self.by_login(owner)

    @locked
    def delete_repository(self, path):
        gone = self.repos.pop(path.lower())
        self.redirects = {old: repo for old, repo in self.redirects.items() if repo is not gone}

    def repository(self, path):
        repo = self.repos.get(path.lower())
        return repo and {
            "id": str(repo.id),
            "description": repo.description or "",
            "private": repo.private,
            "git_dir": repo.store.git_dir,
        }
