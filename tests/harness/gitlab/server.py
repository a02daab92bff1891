"""The simulator's door: the sub-path, tokens and their scopes, and git over HTTP."""

import re
from base64 import b64decode
from urllib.parse import unquote

from harness.front import Response
from harness.gitlab import pipelines, project_routes, request_routes
from harness.gitlab.state import Instance
from harness.simulator import Routes, git_http
from harness.world import AUTHOR

_GIT = re.compile(r"/(.+)\.git(/info/refs|/git-upload-pack|/git-receive-pack)")
_OPEN_TO_JOBS = re.compile(
    r"/job|/projects/[^/]+/(merge_requests(/\d+(/notes)?)?|repository/files/[^/]+/raw)"
)
_NO_PAGE = Response(404, b"<html>Not found</html>", {"Content-Type": "text/html"})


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
        if match := _GIT.fullmatch(path):
            with self.routes.lock:
                return self._git(request, unquote(match[1]), match[2])
        return _NO_PAGE

    def _holder(self, token):
        return next((account for account in self.accounts.values() if account.token == token), None)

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
        if request.is_write and "api" not in request.user.scopes:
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
        return git_http(request, project.store.git_dir, rest)
