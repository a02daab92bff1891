"""How each tool is installed and started in a CI job, and the endpoints that only the peers call."""

import json
import os
import re
import shutil
import subprocess
from dataclasses import replace
from email import message_from_bytes

from harness.front import Response
from harness.reviewing import sarif
from harness.tools import TOOLS
from harness.world import BOT
from measure import FORGEONCE, measure

REVIEWDOG_VERSION = "v0.20.3"
REVIEWDOG = TOOLS / f"reviewdog-{REVIEWDOG_VERSION}" / "reviewdog"
DANGER_VERSION = "14.0.7"
DANGER = TOOLS / f"danger-{DANGER_VERSION}" / "node_modules/.bin/danger"
DANGERFILE = """
for (const result of JSON.parse(require("fs").readFileSync("lint.sarif", "utf8")).runs[0].results) {
  const place = result.locations[0].physicalLocation
  warn(result.message.text, place.artifactLocation.uri, place.region.startLine)
}
"""


def installed(*names):
    """By name, the function that runs each of these peers. One that cannot be had is named and left out."""
    found = {}
    for name in names:
        program, install, run = _PEERS[name]
        try:
            if not program.exists():
                install()
            found[name] = run
        except (OSError, subprocess.CalledProcessError) as error:
            cause = (getattr(error, "stderr", None) or str(error)).strip().splitlines()[-1]
            print(f"\n{name} could not be installed, so there are no figures for it: {cause}")
    return found


def _build_reviewdog():
    """From its Go module, with the flags of its own releases. A build that is cut short leaves no program."""
    folder = REVIEWDOG.with_name("building")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    package = "github.com/reviewdog/reviewdog/cmd/reviewdog"
    how = {"cwd": folder, "env": {**os.environ, "CGO_ENABLED": "0"}, "capture_output": True, "text": True}
    for step in ("mod init peer", f"get -tool {package}@{REVIEWDOG_VERSION}", f"build -ldflags=-s {package}"):
        subprocess.run(["go", *step.split()], check=True, **how)
    (folder / "reviewdog").rename(REVIEWDOG)


def _install_danger():
    command = [
        "npm",
        "install",
        "--ignore-scripts",
        "--prefix",
        DANGER.parents[2],
        f"danger@{DANGER_VERSION}",
    ]
    subprocess.run(command, check=True, capture_output=True, text=True)


def run_job(staged, tool, report, **how):
    """Check out the head, save the linter's report, and time the tool alone."""
    staged.start_job()
    (staged.checkout / "lint.sarif").write_text(sarif(report))
    staged.front.reset()
    command, env, stdin = tool(staged)
    return measure(command, env=env, cwd=staged.checkout, stdin=stdin, **how)


def forgeonce(staged, options=(), max_threads=1000):
    command = [*FORGEONCE, "review", "lint.sarif", f"--max-threads={max_threads}", *options]
    return command, {**staged.env, "FORGEONCE_TOKEN": staged.world.token()}, None


def _reviewdog(staged):
    """The reporters that post threads. Each forge's address is given, so that none has a default."""
    url, token = staged.world.site.url, staged.world.token()
    reporter = "gitlab-mr-discussion" if staged.kind == "gitlab" else f"{staged.kind}-pr-review"
    env = {"GITLAB_API": f"{url}/api/v4", "GITHUB_API": f"{url}/api/v3/", "GITEA_ADDRESS": url}
    env |= {f"REVIEWDOG_{staged.kind.upper()}_API_TOKEN": token, "REVIEWDOG_SKIP_GIT_FETCH": "true"}
    command = [REVIEWDOG, "-f=sarif", "-name=lint", f"-reporter={reporter}"]
    return command, {**staged.env, **env}, (staged.checkout / "lint.sarif").read_text()


def _danger(staged):
    world, pull = staged.world, staged.pull
    (staged.checkout / "dangerfile.js").write_text(DANGERFILE)
    env = {"PATH": os.environ["PATH"], "DANGER_FAKE_CI": "1"}
    env |= {"DANGER_TEST_REPO": pull.repo, "DANGER_TEST_PR": str(pull.number)}
    if staged.kind == "gitlab":
        env |= {"DANGER_GITLAB_HOST": world.site.url, "DANGER_GITLAB_API_TOKEN": world.token()}
    else:
        env |= {"DANGER_GITHUB_API_BASE_URL": f"{world.url}/api/v3", "DANGER_GITHUB_API_TOKEN": world.token()}
    return [DANGER, "ci"], env, None


_PEERS = {
    "reviewdog": (REVIEWDOG, _build_reviewdog, _reviewdog),
    "Danger": (DANGER, _install_danger, _danger),
}


def bots_comments(staged):
    return [comment for comment in staged.pull.comments() if comment.author == BOT]


def all_said(staged):
    """Everything that the bot shows. On GitHub, reviewdog lists all but 30 findings in its review's text."""
    reviews = staged.pull.reviews if staged.kind == "github" else ()
    return "\n".join(said.body for said in (*bots_comments(staged), *reviews))


def add_peer_endpoints(staged):
    """Answered as cheaply as the peers will accept, so that they cost no more than the latency."""
    if staged.kind == "gitea":
        return
    pull, inner = staged.pull, staged.front.handler
    staged.world.gateway_fails_from = 10_000  # The peers send larger reviews than GitHub is said to take.

    def handler(request):
        call = f"{request.method} {request.path}"
        if re.fullmatch(r"GET .*/pulls/\d+", call) and "diff" in request.headers.get("accept", ""):
            return Response(200, staged.diff().encode())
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
        return inner(replace(request, target=target, body=_as_simulated(staged, request)))

    staged.front.handler = handler


def _as_simulated(staged, request):
    """The forges take forms, diff positions and half a position too. The simulators take none of these."""
    if request.method != "POST" or "graphql" in request.path:
        return request.body
    fields = _form(request) if "multipart" in request.headers.get("content-type", "") else request.json
    if position := fields.get("position"):
        position.setdefault("old_path", position["new_path"])
    for comment in fields.get("comments", ()):
        if "position" in comment:
            comment["line"] = _line_at(staged, comment["path"], comment.pop("position"))
    return json.dumps(fields).encode()


def _form(request):
    head = f"Content-Type: {request.headers['content-type']}\n\n".encode()
    parts = message_from_bytes(head + request.body).get_payload()
    form = {part.get_param("name", header="content-disposition"): part.get_payload() for part in parts}
    position = {name[len("position[") : -1]: value for name, value in form.items() if name != "body"}
    position |= {"old_path": position["new_path"], "old_line": None, "new_line": int(position["new_line"])}
    return {"body": form["body"], "position": position}


def _line_at(staged, path, position):
    """The line that stands this many rows below the first hunk's header."""
    patch = next(change.patch for change in staged.pull.changes() if change.new_path == path)
    line = 0
    for text in patch.split("\n")[: position + 1]:
        header = re.match(r"@@ -\S+ \+(\d+)", text)
        line = int(header[1]) - 1 if header else line + (text[:1] != "-")
    return line
