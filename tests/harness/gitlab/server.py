"""The simulator's door: the sub-path, tokens and their scopes, and git over HTTP."""

import re
from base64 import b64decode
from hashlib import sha1
from urllib.parse import unquote

from harness.front import Response
from harness.gitlab import pipelines, project_routes, request_routes
from harness.gitlab.state import MAINTAINER, Instance
from harness.simulator import Routes, git_http
from harness.world import AUTHOR

_GIT = re.compile(r"/(.+)\.git(/info/refs|/git-upload-pack|/git-receive-pack)")
_OPEN_TO_JOBS = re.compile(
    r"/job|/projects/[^/]+/(merge_requests(/\d+(/notes)?)?|repository/files/[^/]+/raw)"
)
_NO_PAGE = Response(404, b"<html>Not found</html>", {"Content-Type": "text/html"})


def _node(account):
    kind = "PROJECT_BOT" if account.access_token else "SERVICE_ACCOUNT" if account.bot else "HUMAN"
    return {"username": account.username, "name": account.name or account.username.title(), "type": kind}


class Server(Instance):
    """`routes` takes more endpoints, such as `GET /job`, without `/api/v4`. `request.user` is the caller."""

    def __init__(self, folder, prefix):
        super().__init__(folder)
        self.prefix = prefix
        self.routes = Routes()
        request_routes.install(self.routes, self)
        project_routes.install(self.routes, self)
        pipelines.install(self.routes, self)

    def handle(self, request):
        path = request.path
        if not path.startswith(self.prefix + "/"):
            return _NO_PAGE
        path = path.removeprefix(self.prefix)
        if path.startswith("/api/v4/"):
            return self._api(request, path.removeprefix("/api/v4"))
        if path == "/api/graphql":
            return self._graphql(request)
        if match := _GIT.fullmatch(path):
            with self.routes.lock:
                return self._git(request, unquote(match[1]), match[2])
        return _NO_PAGE

    def _holder(self, token):
        return next(
            (each for each in self.accounts.values() if each.token == token and not each.revoked), None
        )

    def _graphql(self, request):
        """Only `currentUser`, `user(id:)` and a repository's `blobs`."""
        caller = self._holder(request.headers.get("authorization", "").removeprefix("Bearer "))
        query = request.json["query"]
        if not caller:
            return Response(401, {"errors": [{"message": "Invalid token"}]})
        if "blobs(" in query:
            return Response(200, self._blobs(**request.json["variables"]))
        if not self.user_types:
            error = {"message": "Field 'type' doesn't exist", "extensions": {"code": "undefinedField"}}
            return Response(200, {"errors": [error]})
        wanted = int(re.search(r'user\(id: "gid://gitlab/User/(\d+)"\)', query)[1])
        user = next((each for each in self.accounts.values() if each.id == wanted), None)
        return Response(200, {"data": {"currentUser": _node(caller), "user": user and _node(user)}})

    def _blobs(self, project, ref, paths):
        """Missing files are left out. Binary ones have no text, and other encodings are turned into UTF-8."""
        if not (found := self.project(project)):
            return {"data": {"project": None}}
        sha = found.store.resolve(ref)
        contents = {path: found.store.file(sha, path) for path in paths} if sha else {}
        nodes = [
            {
                "path": path,
                "oid": sha1(b"blob %d\0%b" % (len(content), content)).hexdigest(),
                "rawTextBlob": None if b"\0" in content else content.decode(errors="replace"),
            }
            for path, content in contents.items()
            if content is not None
        ]
        return {"data": {"project": {"repository": {"blobs": {"nodes": nodes[:100]}}}}}

    def _api(self, request, path):
        headers = request.headers
        token = headers.get("private-token") or headers.get("authorization", "").removeprefix("Bearer ")
        request.user = self._holder(token)
        if (
            headers.get("job-token") == self.job_token
            and not request.is_write
            and _OPEN_TO_JOBS.fullmatch(path)
        ):
            request.user = self.accounts[AUTHOR]
        if not request.user:
            return Response(401, {"message": "401 Unauthorized"})
        if request.is_write and not {"api", "granular"} & set(request.user.scopes):
            needs = "The request requires higher privileges than provided by the access token."
            return Response(403, {"error": "insufficient_scope", "error_description": needs})
        return self.routes.serve(request, path, {"error": "404 Not Found"})

    def _git(self, request, path, rest):
        scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
        name, _, token = b64decode(encoded).decode().partition(":") if scheme == "Basic" else ("", "", "")
        if not (name and self._holder(token)):
            return Response(401, b"HTTP Basic: Access denied", {"WWW-Authenticate": 'Basic realm="GitLab"'})
        project = self.project(path) or self.redirects.get(path.lower())
        may_create = self.push_to_create and path.rpartition("/")[0] in self.namespaces
        if not project and may_create and "git-receive-pack" in request.target:
            project = self.add_project(path)
        if not (project and project.store.git_dir):
            return _NO_PAGE
        if rest == "/git-receive-pack":
            self._guard_first_push(project, self._holder(token))
        return git_http(request, project.store.git_dir, rest)

    def _guard_first_push(self, project, user):
        owner = self.group(project.path.rpartition("/")[0])
        allowed = owner.kind == "user" or owner.developers_push or owner.developers_push_first
        hook = project.store.git_dir / "hooks" / "update"
        hook.unlink(missing_ok=True)
        if not (allowed or user.admin or user.role >= MAINTAINER or project.store.branch("main")):
            hook.parent.mkdir(exist_ok=True)
            hook.write_text("#!/bin/sh\necho 'GitLab: A default branch does not yet exist' >&2\nexit 1\n")
            hook.chmod(0o755)
