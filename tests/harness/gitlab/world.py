"""The people's side of the simulator."""

import itertools
from functools import wraps

from forgeonce.forges.records import Site
from harness.front import Front
from harness.gitlab.merge_request import MergeRequest
from harness.gitlab.server import Server
from harness.gitlab.state import Account, Project
from harness.gitlab.stores import MemoryStore
from harness.simulator import History, git_commit
from harness.world import AUTHOR, BOT, OWNER, Seen


def _locked(method):
    @wraps(method)
    def locked(self, *args, **kwargs):
        with self.lock:
            return method(self, *args, **kwargs)

    return locked


class GitLabPull:
    """`mr` and `project` hold the switches of one merge request and its project."""

    def __init__(self, world, mr):
        self.mr, self.project, self.lock = mr, mr.project, world.lock
        self.repo, self.number = mr.project.path, mr.iid
        self.url = f"{world.url}/{self.repo}/-/merge_requests/{self.number}"
        self._accounts, self._history = world.accounts, mr.history
        self._branch = mr.source.store.prefix + mr.source_branch

    @property
    def head(self):
        return self.mr.tip

    @_locked
    def push(self, files):
        self.force_push(self._history.commit(self._branch, files))
        return self.head

    @_locked
    def force_push(self, sha):
        self._history.branches[self._branch] = sha
        self.mr.pushed()

    @_locked
    def push_target(self, files):
        return self._history.commit(self.mr.target_branch, files)

    @_locked
    def retarget(self, branch):
        self._history.branches[branch] = self._history.branches[self.mr.target_branch]
        self.mr.target_branch = branch
        self.mr.pushed()

    @_locked
    def describe(self, title, description=""):
        self.mr.title, self.mr.description = title, description
        self.mr.touch()

    @_locked
    def set_draft(self, draft):
        self.mr.draft = draft
        self.mr.touch()

    @_locked
    def comments(self):
        found = (_seen(each) for each in self.mr.discussions.values() if not each.notes[0].system)
        return sorted(found, key=lambda seen: seen.id)

    @_locked
    def comment(self, user, body, path=None, line=None):
        position = None
        if path:
            version = self.mr.versions[-1]
            old_path = next((c.old_path for c in version.changes if c.new_path == path), None) or path
            place = {"position_type": "text", "old_path": old_path, "new_path": path, "new_line": line}
            position = {**version.refs, **place}
        return self.mr.add_note(self._accounts[user], body, thread=bool(path), position=position).id

    @_locked
    def unreadable_note(self):
        """A mention from a project that the bot cannot see. It takes a place on a page, and is not shown."""
        self.mr.system_note(self.mr.author, "mentioned in issue secret/plans#1").discussion.readable = False

    @_locked
    def leave_room(self, count):
        """Fill the merge request with system notes, which count toward the cap, until `count` more fit."""
        for _ in range(self.mr.instance.max_notes - len(self.mr.notes) - count):
            self.mr.system_note(self.mr.author, "changed the description")

    @_locked
    def reply(self, user, comment, body):
        self.mr.reply(self._accounts[user], self.mr.notes[comment].discussion, body)

    @_locked
    def resolve(self, user, comment, resolved=True):
        self.mr.resolve(self._accounts[user], self.mr.notes[comment].discussion, resolved)

    @_locked
    def edit(self, user, comment, body):
        """Anyone but the comment's author does it as a Maintainer."""
        note = self.mr.notes[comment]
        self.mr.edit(note.author, note, body)

    @_locked
    def delete(self, comment):
        note = self.mr.notes[comment]
        self.mr.delete(note.author, note)

    @_locked
    def approve(self, user):
        """Someone who has approved already revokes that first."""
        self.mr.unapprove(self._accounts[user])
        assert self.mr.approve(self._accounts[user])

    @_locked
    def request_changes(self, user):
        self.mr.request_changes(self._accounts[user])

    @_locked
    def set_check(self, name, state):
        if self.mr.stale_for:  # Otherwise the check would be on the commit before.
            self.mr.refresh()
        self.mr.set_job(name, "success" if state == "passed" else state)

    @_locked
    def bot_statuses(self):
        """A failure that was lifted by cancelling it counts as passed."""
        jobs = [job for each in self.mr.pipelines() if each.tests(self.head) for job in each.jobs]
        own = [job for job in jobs if job.kind == "status" and job.author.username == BOT]
        return [
            (job.name, job.status != "failed", job.description) for job in sorted(own, key=lambda job: job.id)
        ]

    @_locked
    def approvers(self):
        return set(self.mr.approvals)

    @_locked
    def merged(self):
        return self.mr.sha if self.mr.state == "merged" else None

    @_locked
    def target_log(self):
        return self._history.first_parents(self._history.branches[self.mr.target_branch])


def _seen(discussion):
    root, *replies = discussion.notes
    position = discussion.position or {}
    return Seen(
        id=root.id,
        author=root.author.username,
        body=root.body,
        thread=discussion.thread,
        path=position.get("new_path"),
        line=position.get("new_line"),
        resolved_by=root.resolved_by and root.resolved_by.username,
        replies=tuple(note.body for note in replies if not note.system),
    )


class GitLabWorld(Server):
    can_resolve = True

    def __init__(self, folder, prefix):
        super().__init__(folder, prefix)
        self.lock = self.routes.lock
        self.front = Front(self.handle)
        self.url = self.front.url + prefix
        self.site = Site("gitlab", self.url)
        self._names = itertools.count(1)

    def token(self, user=BOT):
        return self.accounts[user].token

    def login(self, user):
        return user

    @_locked
    def open(self, base, head, *, fork=False, beside=None, owner=OWNER):
        """`owner` may be a subgroup, such as `acme/tools`."""
        if beside:
            project, branch = beside.project, f"feature-{len(beside.project.requests) + 1}"
        else:
            project, branch = self.add_project(self.free_path(owner), MemoryStore(History())), "feature"
            project.store.history.commit("main", base)
        history, source = project.store.history, project
        if fork:
            source = self.add_project(self.free_path(AUTHOR), MemoryStore(history, prefix="fork:"))
        history.commit(source.store.prefix + branch, head, [history.branches["main"]])
        return GitLabPull(self, MergeRequest(self, project, source, branch, self.accounts[AUTHOR]))

    @_locked
    def add_account(self, username, **fields):
        """An account in no group. Returns its name, for `token` and the like."""
        self.accounts[username] = Account(100 + len(self.accounts), username, **fields)
        return username

    def add_access_token(self, resource, name="forgeonce"):
        """A new token of a `Project` or a group's `Namespace`, which is a new user. Returns its name."""
        kind = "project" if isinstance(resource, Project) else "group"
        username = f"{kind}_{resource.id}_bot_{len(self.accounts):032x}"
        if kind == "group":
            resource.members.add(username)
        return self.add_account(username, name=name, bot=True, access_token=True)

    @_locked
    def add_to_team(self, team, user):
        self.group(f"{OWNER}/{team}").members.add(user)

    def free_path(self, owner=OWNER):
        return f"{owner}/project-{next(self._names)}"

    @_locked
    def create_repository(self, path, files=None):
        project = self.add_project(path)
        if files:
            git_commit(project.store.git_dir, "main", files)

    @_locked
    def rename_repository(self, path, new_path):
        self.move_project(self.project(path), new_path)

    @_locked
    def delete_repository(self, path):
        project = self.project(path)
        if self.delayed_deletion:
            self.move_project(project, f"{path}-deletion_scheduled-{project.id}")
        else:
            del self.paths[path.lower()], self.projects[project.id]
            self.redirects = {old: moved for old, moved in self.redirects.items() if moved is not project}

    @_locked
    def repository(self, path):
        project = self.project(path)
        return project and {
            "id": str(project.id),
            "description": project.settings["description"] or "",
            "private": project.settings["visibility"] == "private",
            "git_dir": project.store.git_dir,
        }
