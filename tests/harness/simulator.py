"""What the GitLab and GitHub simulators share: routing, a commit store for merge requests, and real git."""

import difflib
import hashlib
import os
import re
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from harness.front import Response
from harness.world import Special


class Refuse(Exception):
    """Raised anywhere in a route to answer at once."""

    def __init__(self, status, body, headers=None):
        self.response = Response(status, body, headers or {})


class Routes:
    """Routes such as `GET /repos/{owner}/{name}/contents/{path*}`, served one request at a time.

    A route is called with the request and the decoded parts, and returns a Response, or a body for a 200.
    """

    def __init__(self):
        self.lock = threading.RLock()
        self._routes = []

    def add(self, spec, function):
        pattern = re.sub(r"\{(\w+)\*\}", r"(?P<\1>.+)", spec.replace(".", r"\."))
        self._routes.append((re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)), function))

    def serve(self, request, path, missing):
        for pattern, function in self._routes:
            if match := pattern.fullmatch(f"{request.method} {path}"):
                try:
                    with self.lock:
                        result = function(request, **{k: unquote(v) for k, v in match.groupdict().items()})
                except Refuse as refusal:
                    return refusal.response
                return result if isinstance(result, Response) else Response(200, result)
        return Response(404, missing)


@dataclass(frozen=True)
class Change:
    old_path: str | None
    new_path: str | None
    old: Special | None
    new: Special | None
    patch: str  # Bare hunks.


class History:
    """Commits held in memory, which keeps a push to microseconds. A tree maps paths to `Special`."""

    def __init__(self):
        self.trees, self.parents, self.branches, self._changes = {}, {}, {}, {}

    def commit(self, branch, files, parents=None):
        if parents is None:
            parents = [self.branches[branch]] if branch in self.branches else []
        tree = dict(self.trees[parents[0]]) if parents else {}
        for path, content in files.items():
            if content is None:
                del tree[path]
            elif isinstance(content, Special):
                tree[path] = content
            else:
                tree[path] = Special("100644", content.encode() if isinstance(content, str) else content)
        sha = hashlib.sha1(f"{len(self.trees)} {parents} {sorted(tree)}".encode()).hexdigest()
        self.trees[sha], self.parents[sha], self.branches[branch] = tree, list(parents), sha
        return sha

    def ancestors(self, sha):
        """The commit and all before it, newest first."""
        found, queue = set(), [sha]
        while queue:
            if (commit := queue.pop()) not in found:
                found.add(commit)
                queue += self.parents[commit]
        return [commit for commit in reversed(self.trees) if commit in found]

    def beyond(self, head, base):
        """The commits that `head` has and `base` lacks, oldest first."""
        theirs = set(self.ancestors(base))
        return [commit for commit in reversed(self.ancestors(head)) if commit not in theirs]

    def first_parents(self, sha):
        log = [sha]
        while self.parents[log[-1]]:
            log.append(self.parents[log[-1]][0])
        return log

    def merge_base(self, one, other):
        theirs = set(self.ancestors(other))
        return next(commit for commit in self.ancestors(one) if commit in theirs)

    def merge(self, branch, head, squash=False):
        """Merge file by file, the head's version winning."""
        tip = self.branches[branch]
        old, new = self.trees[self.merge_base(tip, head)], self.trees[head]
        files = {path: new.get(path) for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
        files = {path: entry for path, entry in files.items() if entry or path in self.trees[tip]}
        return self.commit(branch, files, [tip] if squash else [tip, head])

    def update(self, branch, tip, rebase):
        """Bring a branch up to `tip` line by line, and return its new head. None on a conflict."""
        head = self.branches[branch]
        base, ours, theirs = (self.trees[sha] for sha in (self.merge_base(tip, head), head, tip))
        tree = {}
        for path in ours.keys() | theirs.keys():
            sides = [side.get(path) for side in (ours, base, theirs)]
            if len(set(sides)) < 3:
                tree[path] = sides[2] if sides[0] == sides[1] else sides[0]
            elif None in sides or (content := _merge_lines(sides)) is None:
                return None
            else:
                tree[path] = Special(sides[0].mode, content)
        sha = self.commit(branch, {}, [tip] if rebase else [head, tip])
        self.trees[sha] = {path: entry for path, entry in tree.items() if entry}
        return sha

    def changes(self, base, head):
        """From the merge base to the head. A file that moves with its content intact is a rename."""
        key = (self.merge_base(base, head), head)
        if key not in self._changes:
            self._changes[key] = list(_compare(self.trees[key[0]], self.trees[head]))
        return self._changes[key]


def _merge_lines(sides):
    with tempfile.TemporaryDirectory() as folder:
        for name, side in zip("012", sides, strict=True):
            Path(folder, name).write_bytes(side.content)
        done = subprocess.run(["git", "merge-file", "-p", *"012"], cwd=folder, capture_output=True)
    return None if done.returncode else done.stdout


def _compare(old, new):
    gone = {old[path]: path for path in old if path not in new}
    moved = {path: gone.pop(new[path]) for path in new if path not in old and new[path] in gone}
    for path in sorted((old.keys() | new.keys()) - set(moved.values())):
        source = moved.get(path, path)
        before, after = old.get(source), new.get(path)
        if before != after or source != path:
            yield Change(before and source, after and path, before, after, _patch(before, after))


def _patch(before, after):
    sides = [entry.content if entry else b"" for entry in (before, after)]
    if any(b"\0" in side for side in sides):
        return ""
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", side.decode(errors="replace")) for side in sides)
    lines = list(difflib.unified_diff(old, new))[2:]
    return "".join(
        line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines
    )


def git(folder, *args, stdin=b"", check=True):
    """Run git with none of the machine's configuration, and return its output as text."""
    identity = {f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")}
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1", **identity}
    command = ["git", "-c", "safe.directory=*", *args]
    done = subprocess.run(command, cwd=folder, input=stdin, env=env, capture_output=True)
    assert not check or done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().strip()


def git_commit(git_dir, branch, files, parent=None):
    """Commit changes, given as for `Pull.push`, to a branch of a real repository."""
    stream = [f"commit refs/heads/{branch}\ncommitter test <test> 0 +0000\ndata 6\nChange\n".encode()]
    if parent:
        stream.append(f"from {parent}\n".encode())
    for path, content in files.items():
        name = (
            b'"' + path.encode().replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n") + b'"'
        )
        entry = content if isinstance(content, Special) else Special("100644", content)
        data = entry.content.encode() if isinstance(entry.content, str) else entry.content
        if data is None:
            stream.append(b"D %s\n" % name)
        elif entry.mode == "160000":
            stream.append(b"M 160000 %s %s\n" % (data, name))
        else:
            stream.append(b"M %s inline %s\ndata %d\n%s\n" % (entry.mode.encode(), name, len(data), data))
    git(git_dir, "fast-import", "--quiet", "--force", stdin=b"".join(stream))
    return git(git_dir, "rev-parse", f"refs/heads/{branch}")


def git_http(request, git_dir, rest):
    """Answer git's smart HTTP for one bare repository. `rest` is the path after `.git`."""
    env = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": str(git_dir),
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "simulator",
        "PATH_INFO": rest,
        "REQUEST_METHOD": request.method,
        "QUERY_STRING": request.target.partition("?")[2],
        "CONTENT_TYPE": request.headers.get("content-type", ""),
        "CONTENT_LENGTH": str(len(request.body)),
        "HTTP_CONTENT_ENCODING": request.headers.get("content-encoding", ""),
    }
    output = subprocess.run(["git", "http-backend"], input=request.body, env=env, capture_output=True).stdout
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return Response(int(headers.pop("Status", "200")[:3]), body, headers)
