"""States that the installed Gitea does not reach by itself, or not on cue."""

import contextlib
import http.client
import re
from urllib.parse import urlsplit

from harness.front import Response
from harness.gitea.server import wait_for


def pose_as(world, version, *, resolves, forgejo=False):
    """Have the front give another version and, if asked, add the resolve API of Gitea 1.26.

    The added calls take no body and answer 204; 400 for a comment that is not inline; 403 without the right
    to resolve; 404 for a comment that is not there. They act through the web route, on the real data.
    """
    behind, server = world.front.handler, world.server
    users = {f"token {token}": user for user, token in server.tokens.items()}
    versions = ["/api/v1/version", *(["/api/forgejo/v1/version"] if forgejo else [])]

    def handler(request):
        if request.path in versions:
            return Response(200, {"version": version})
        call = re.fullmatch(r"/api/v1/repos/(.+)/pulls/comments/(\d+)/(un)?resolve", request.path)
        if not (resolves and call and request.method == "POST"):
            return behind(request)
        repo, comment, undo = call.groups()
        user = users[request.headers["authorization"]]
        found = server.rows("SELECT tree_path FROM comment WHERE id = ?", comment)
        if not found:
            return Response(404, {"message": "not found"})
        if not found[0][0]:
            return Response(400, {"message": "not an inline comment"})
        if not server.api("GET", f"repos/{repo}", user=user)["permissions"]["push"]:
            return Response(403, {"message": "may not resolve"})
        server.resolve(user, repo, comment, not undo)
        return Response(204)

    world.front.handler = handler
    world.can_resolve = resolves


def cut_off_merge(world, pull):
    """Hang up on the next merge just after it has moved the base branch, and drop the client too.

    Gitea records a merge in its `post-receive` hook, so that is held up to make the moment a long one.
    """
    hook = world.server.git_dir(pull.repo) / "hooks" / "post-receive"
    held = hook.parents[1] / "held"

    def send_and_leave():
        request, script = fault.hits[-1], hook.read_text()
        hook.write_text("#!/bin/sh\ntouch held; while [ -e held ]; do sleep 0.05; done; exit\n")
        with contextlib.closing(http.client.HTTPConnection(urlsplit(world.direct_url).netloc)) as link:
            link.request(request.method, request.target, request.body, request.headers)
            wait_for(held.exists, "the merge on the base branch")
        held.unlink()
        hook.write_text(script)

    def is_merge(request):
        return request.is_write and request.path.endswith(f"{pull.api_path}/merge")

    fault = world.front.inject("drop", "lost", when=is_merge, before=send_and_leave)
    return fault
