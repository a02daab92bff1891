"""How each tool is started on a simulator, and the endpoints that only the peers call."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from email import message_from_bytes

from harness.front import Response
from harness.tools import TOOLS
from measure import FORGEONCE

DANGER_VERSION = "14.0.7"
DANGERFILE = """
for (const result of JSON.parse(require("fs").readFileSync("lint.sarif", "utf8")).runs[0].results) {
  const place = result.locations[0].physicalLocation
  warn(result.message.text, place.artifactLocation.uri, place.region.startLine)
}
"""


def tools():
    """By name, a function from a `Case` and a folder with lint.sarif to (command, variables, input)."""
    found = {"forgeonce": _forgeonce}
    if npm := shutil.which("npm"):
        if not (TOOLS / f"danger-{DANGER_VERSION}/node_modules/.bin/danger").exists():
            prefix = ["--prefix", TOOLS / f"danger-{DANGER_VERSION}"]
            install = [npm, "install", "--ignore-scripts", *prefix, f"danger@{DANGER_VERSION}"]
            subprocess.run(install, check=True, capture_output=True)
        found["Danger"] = _danger
    if shutil.which("reviewdog"):
        found["reviewdog"] = _reviewdog
    return found


def _env(**variables):
    return {"PATH": os.environ["PATH"], **{name: str(value) for name, value in variables.items()}}


def _forgeonce(case, folder):
    command = [*FORGEONCE, "review", "lint.sarif", "--pr", case.pull.url, "--sha", case.pull.head]
    return [*command, "--max-threads", "200"], _env(FORGEONCE_TOKEN=case.world.token()), None


def _danger(case, folder):
    world, pull = case.world, case.pull
    (folder / "dangerfile.js").write_text(DANGERFILE)
    env = _env(DANGER_FAKE_CI=1, DANGER_TEST_REPO=pull.repo, DANGER_TEST_PR=pull.number)
    if world.site.kind == "gitlab":
        env |= {"DANGER_GITLAB_HOST": world.site.url, "DANGER_GITLAB_API_TOKEN": world.token()}
    else:
        env |= {"DANGER_GITHUB_API_BASE_URL": f"{world.url}/api/v3", "DANGER_GITHUB_API_TOKEN": world.token()}
    return [TOOLS / f"danger-{DANGER_VERSION}/node_modules/.bin/danger", "ci"], env, None


def _reviewdog(case, folder):
    world, pull = case.world, case.pull
    owner, name = pull.repo.split("/")
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    env = _env(CI_REPO_OWNER=owner, CI_REPO_NAME=name, CI_PULL_REQUEST=pull.number, CI_COMMIT=pull.head)
    env |= {"GITHUB_API": f"{world.url}/api/v3/", "REVIEWDOG_GITHUB_API_TOKEN": world.token()}
    return ["reviewdog", "-f=sarif", "-reporter=github-pr-review"], env, (folder / "lint.sarif").read_text()


def add_peer_endpoints(case):
    """Answered as cheaply as the peers will accept, so that they cost no more than the latency."""
    world, pull, inner = case.world, case.pull, case.front.handler

    def handler(request):
        call = f"{request.method} {request.path}"
        if re.fullmatch(r"GET .*/(merge_requests|pulls)/\d+/commits", call):
            person = {"name": "author", "email": "author@example.com", "date": "2026-01-01T00:00:00Z"}
            commit = {"message": "Change", "author": person, "committer": person, "tree": {"sha": pull.head}}
            return Response(
                200, [{"id": pull.head, "sha": pull.head, "commit": commit, "parents": [], "parent_ids": []}]
            )
        if re.fullmatch(r"GET .*/(requested_reviewers|issues/\d+)", call):
            return Response(200, {"labels": [], "users": [], "teams": []})
        if re.fullmatch(r"POST .*/statuses/\w+", call):
            return Response(201, {})
        if found := re.fullmatch(r"DELETE .*/(?:comments|discussions/\w+/notes)/(\d+)", call):
            pull.delete(int(found[1]))
            return Response(204)
        target = re.sub(r"/discussions/\w+(?=/notes/\d+)", "", request.target)
        return inner(replace(request, target=target, body=_as_json(request)))

    world.front.handler = handler


def _as_json(request):
    """The forges take forms and diff positions too. The simulators take JSON and line numbers."""
    if "multipart" in (kind := request.headers.get("content-type", "")):
        parts = message_from_bytes(f"Content-Type: {kind}\n\n".encode() + request.body).get_payload()
        form = {part.get_param("name", header="content-disposition"): part.get_payload() for part in parts}
        position = {name[len("position[") : -1]: value for name, value in form.items() if name != "body"}
        position |= {
            "old_path": position["new_path"],
            "old_line": None,
            "new_line": int(position["new_line"]),
        }
        return json.dumps({"body": form["body"], "position": position}).encode()
    if request.method == "POST" and "/pulls/" in request.path:
        return request.body.replace(b'"position":', b'"line":')  # In a new file the two are the same.
    return request.body
