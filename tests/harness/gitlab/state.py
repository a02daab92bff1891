"""Accounts, groups and projects, and the switches that turn GitLab's awkward habits on."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from harness.gitlab.stores import DiskStore
from harness.simulator import Refuse
from harness.world import AUTHOR, BOT, FORMER_BOT, OWNER, REVIEWER

REPORTER, DEVELOPER, MAINTAINER = 20, 30, 40


def refuse(status, message, headers=None):
    raise Refuse(status, {"message": message}, headers)


@dataclass
class Account:
    id: int
    username: str
    role: int = DEVELOPER  # In every project.
    scopes: tuple = ("api",)
    bot: bool = False  # The user of a project or group token, or a service account.
    name: str = ""  # The display name, which anyone may choose.
    access_token: bool = False  # The user of a project or group token.
    admin: bool = False
    listed_role: int | None = None  # What `permissions` shows, if `role` comes by an invited group.
    revoked: bool = False

    @property
    def token(self):
        return f"glpat-simulated-{self.username}"

    def json(self):
        """A token's name is hidden wherever GitLab does not check who is looking."""
        name = "****" if self.access_token else self.name or self.username.title()
        return {"id": self.id, "username": self.username, "name": name, "state": "active"}


@dataclass
class Namespace:
    id: int
    full_path: str
    kind: str = "group"
    members: set = field(default_factory=set)  # Direct members' names.
    visibility: str = "private"
    # A group's default branch protection. On a new GitLab, neither is allowed.
    developers_push: bool = False
    developers_push_first: bool = True
    labels: list = field(default_factory=list)

    def json(self):
        return {"id": self.id, "full_path": self.full_path, "kind": self.kind}


def _default_settings():
    return {
        "description": None,
        "visibility": "private",
        "default_branch": "main",
        "ci_config_path": None,
        "merge_method": "merge",
        "resolve_outdated_diff_discussions": False,
        "only_allow_merge_if_all_discussions_are_resolved": False,
        "only_allow_merge_if_pipeline_succeeds": False,
    }


@dataclass
class Project:
    id: int
    path: str
    name: str
    store: object
    settings: dict = field(default_factory=_default_settings)  # Shown as they are by `GET /projects/:id`.
    requests: dict = field(default_factory=dict)
    pipelines: list = field(default_factory=list)  # Oldest first.
    pipeline_role: int = REPORTER  # The least role that may see them.
    merge_role: int = DEVELOPER  # The least role that may merge into the protected `main`.
    approvals_required: int = 0  # With `premium`.
    reset_approvals_on_push: bool = False  # With `premium`.
    unseen_for: int = 0  # API reads that will still answer 404.
    rows: dict = field(default_factory=lambda: defaultdict(list))  # Its labels, hooks and the like.


class Instance:
    version = "18.6.0"
    premium = False
    enterprise = True  # The edition, which says nothing of a licence.
    plan = "default"  # What a namespace shows. On gitlab.com it is "free", "premium" and so on.
    protects_default_branch = True  # Whether the first push makes a rule by itself.
    totals = True  # Whether listings carry x-total and x-total-pages; never above 10,000 rows.
    diff_flags = True  # Whether diffs carry `too_large` and `collapsed`, as newer servers' do.
    approval_times = True  # Whether approvals carry `approved_at`, as newer servers' do.
    max_patch_bytes = 200 * 1024
    max_diff_files = 3000
    max_diff_lines = 100_000
    max_notes = 5000
    note_limit = None  # Plain comments that one user may post in `note_window` seconds; 60 on gitlab.com.
    note_window = 60
    limit_threads = False  # Whether new threads count toward the note limit.
    retry_after = True  # Whether its 429 says how long to wait.
    project_limit = None  # Projects that may be created through the API in a day; 200 on gitlab.com.
    limit_names = True  # Whether a 429 carries `RateLimit-Name`, as newer servers' do.
    job_pipelines = True  # Whether a commit's statuses carry `pipeline_id`, as newer servers' do.
    user_types = True  # Whether GraphQL tells a user's `type`, as newer servers' does.
    head_lag = 0  # Reads of a merge request that still show the old diff after a push, or none at first.
    checking_reads = 0  # Reads that show `checking` after a push.
    create_lag = 0  # Reads that answer 404 after a project is created.
    delayed_deletion = False  # Whether a deleted project is only renamed, as on gitlab.com.
    push_to_create = True
    job_token = "glcbt-simulated-job"  # Acts as the author, on the few endpoints open to jobs.

    def __init__(self, folder):
        self.folder = folder
        self.url = None
        self.ids = itertools.count(1)
        self._ticks = 0
        self.accounts, self.namespaces, self.projects, self.paths, self.redirects = {}, {}, {}, {}, {}
        self.quick_actions = []  # (user, command) of each one that ran.
        self.note_times = {}
        for name in (BOT, FORMER_BOT, AUTHOR, REVIEWER):
            self.accounts[name] = Account(100 + len(self.accounts), name)
            self.namespaces[name] = Namespace(200 + len(self.accounts), name, "user")
        self.group(OWNER).members.update(self.accounts)
        self._project_ids = itertools.count(1001)

    def now(self, after=1):
        """The clock moves on by `after` milliseconds."""
        self._ticks += after
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(milliseconds=self._ticks)
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    def group(self, path):
        """The group at that path, made with its parents if need be."""
        if path not in self.namespaces:
            if "/" in path:
                self.group(path.rpartition("/")[0])
            self.namespaces[path] = Namespace(300 + len(self.namespaces), path)
        return self.namespaces[path]

    def is_member(self, user, group):
        """Directly, or of a group above it."""
        above = (
            each
            for each in self.namespaces.values()
            if f"{group.full_path}/".startswith(f"{each.full_path}/")
        )
        return any(user.username in each.members for each in above)

    def sees(self, user, group):
        """A private group shows to its members. Every account has a project under each top-level group."""
        top = "/" not in group.full_path
        return top or user.admin or group.visibility != "private" or self.is_member(user, group)

    def throttle(self, name, seconds):
        """Refuse for a limit on one endpoint."""
        headers = {"RateLimit-Name": name} if self.limit_names else {}
        headers |= {"Retry-After": seconds} if self.retry_after else {}
        refuse(429, {"error": "This endpoint has been requested too many times. Try again later."}, headers)

    def project(self, path):
        return self.paths.get(path.lower())

    def add_project(self, path, store=None):
        """Without a store, an empty bare repository."""
        assert not self.project(path), f"{path} exists"
        owner, _, name = path.rpartition("/")
        self.group(owner)
        number = next(self._project_ids)
        project = Project(number, path, name, store or DiskStore(self.folder / f"{number}.git"))
        self.projects[number] = self.paths[path.lower()] = project
        self.redirects.pop(path.lower(), None)
        return project

    def move_project(self, project, path):
        self.redirects[project.path.lower()] = self.paths[path.lower()] = self.paths.pop(project.path.lower())
        project.path, project.name = path, path.rpartition("/")[2]

    def find_project(self, request, key):
        """The project that an API path names, by id or by path."""
        project = self.projects.get(int(key)) if key.isdecimal() else self.project(key)
        if not project and (moved := self.redirects.get(key.lower())):
            if request.method != "GET":
                refuse(405, "Non GET methods are not allowed for moved projects")
            rest = request.path.partition("/api/v4/projects/")[2].partition("/")[2]
            location = f"{self.url}/api/v4/projects/{moved.id}/{rest}".rstrip("/")
            raise Refuse(301, b"This resource has been moved permanently", {"Location": location})
        if project and project.unseen_for:
            project.unseen_for -= 1
            project = None
        return project or refuse(404, "404 Project Not Found")

    def find_request(self, request, project, iid):
        if not iid.isdecimal():
            raise Refuse(400, {"error": "merge_request_iid is invalid"})
        return self.find_project(request, project).requests.get(int(iid)) or refuse(404, "404 Not found")
