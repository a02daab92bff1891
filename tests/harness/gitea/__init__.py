"""`harness.world.World` on a real Gitea. Worlds share the server, and each removes what it made."""

import itertools
from contextlib import contextmanager
from http.client import HTTPException

from forgeonce.forges.records import Site
from harness.front import Front, forward
from harness.gitea.pull import GiteaPull
from harness.gitea.server import ADMIN, forget_stalls, has_crashed, shared_server, wait_for
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, OWNER

_OWNERS = 1  # The id of the first team, which comes with the organisation.
_numbers = itertools.count(1)


@contextmanager
def make_world(folder):
    """`folder` goes unused: Gitea's files must be where its own account can reach them."""
    server = shared_server()
    forget_stalls()
    with Front(forward(server.url)) as front:
        world = GiteaWorld(server, front)
        try:
            yield world
        finally:
            front.settle()
            try:
                world.tidy()
            except (OSError, HTTPException):
                if not has_crashed():
                    raise


def _shorten_hooks(git_dir):
    """Gitea's hooks ignore its own pushes, but only after starting the whole program."""
    for name in ("pre-receive", "update", "post-receive"):
        hook = git_dir / "hooks" / name
        hook.write_text(hook.read_text().replace("\n", '\n[ "$GITEA_INTERNAL_PUSH" = true ] && exit 0\n', 1))


class GiteaWorld:
    can_resolve = False

    def __init__(self, server, front):
        self.server, self.front = server, front
        self.site = Site("gitea", front.url)
        self.direct_url = server.url
        self.api = server.api
        self._paths, self._teams = [], {}

    def tidy(self):
        for path in reversed(self._paths):
            if self.repository(path):
                self.delete_repository(path)
        for team in self._teams.values():
            self.api("DELETE", f"teams/{team}")
        if self._teams:
            self.api("DELETE", f"teams/{_OWNERS}/members/{BOT}")

    def token(self, user=BOT):
        return self.server.tokens[user]

    def login(self, user):
        return user

    def open(self, base, head, *, fork=False, beside=None):
        repo = beside.repo if beside else self.free_path()
        branch = f"feature-{next(_numbers)}" if beside else "feature"
        if not beside:
            self.create_repository(repo, base)
        source = self._fork(repo) if fork else repo
        folder = self.server.git_dir(source)
        sha = git_commit(folder, branch, head, git(folder, "rev-parse", "refs/heads/main"))
        self.server.announce(source, AUTHOR, {branch: (None, sha)})
        return GiteaPull(self, repo, source, branch, sha)

    def _fork(self, repo):
        fork = f"{AUTHOR}/{repo.partition('/')[2]}"
        if fork not in self._paths:
            self._paths.append(self.api("POST", f"repos/{repo}/forks", {}, AUTHOR)["full_name"])
        return fork

    def add_to_team(self, team, user):
        """Also makes the bot an owner of the organisation, as only owners can see into every team."""
        self.api("PUT", f"teams/{_OWNERS}/members/{BOT}")
        if team not in self._teams:
            wanted = {"name": team, "permission": "read", "units_map": {"repo.code": "read"}}
            self._teams[team] = self.api("POST", f"orgs/{OWNER}/teams", wanted)["id"]
        self.api("PUT", f"teams/{self._teams[team]}/members/{user}")

    def free_path(self, owner=OWNER):
        self._paths.append(f"{owner}/shop-{next(_numbers)}")
        return self._paths[-1]

    def create_repository(self, path, files=None):
        owner, name = path.split("/")
        self._paths.append(path)
        made = self.api("POST", f"admin/users/{owner}/repos", {"name": name, "default_branch": "main"})
        if files is not None:
            folder = self.server.git_dir(path)
            _shorten_hooks(folder)
            self.server.announce(path, ADMIN, {"main": (None, git_commit(folder, "main", files))})
            query = "SELECT 1 FROM repository WHERE id = ? AND NOT is_empty"
            wait_for(lambda: self.server.rows(query, made["id"]), "the first push")

    def rename_repository(self, path, new_path):
        owner, name = new_path.split("/")
        assert path.startswith(f"{owner}/"), "only the name can change"
        self._paths.append(new_path)
        self.api("PATCH", f"repos/{path}", {"name": name})

    def delete_repository(self, path):
        self.api("DELETE", f"repos/{path}")

    def repository(self, path):
        query = """
        SELECT id, description, is_private FROM repository WHERE lower(owner_name) || '/' || lower_name = ?
        """
        for id, description, private in self.server.rows(query, path.lower()):
            folder = self.server.git_dir(path)
            return {"id": str(id), "description": description, "private": bool(private), "git_dir": folder}
        return None
