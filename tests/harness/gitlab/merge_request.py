"""One merge request: its versions, discussions and approvals, and the rules by which they change."""

import hashlib
from dataclasses import dataclass, field

from harness.gitlab import diffs, quick_actions
from harness.gitlab.pipelines import Pipeline
from harness.gitlab.state import DEVELOPER, MAINTAINER, Account, refuse


@dataclass(eq=False)
class Note:
    id: int
    discussion: "Discussion"
    author: Account
    body: str
    created_at: str
    system: bool = False
    resolved_by: Account | None = None
    resolved_at: str | None = None

    @property
    def resolvable(self):
        return self.discussion.thread and not self.system


@dataclass(eq=False)
class Discussion:
    id: str
    thread: bool
    position: dict | None = None
    readable: bool = True
    outdated: bool = False
    notes: list = field(default_factory=list)

    @property
    def resolved(self):
        resolvable = [note for note in self.notes if note.resolvable]
        return bool(resolvable) and all(note.resolved_by for note in resolvable)

    def resolve(self, user, resolved, now):
        for note in self.notes:
            if note.resolvable:
                note.resolved_by = (note.resolved_by or user) if resolved else None
                note.resolved_at = (note.resolved_at or now) if resolved else None


@dataclass
class Version:
    id: int
    created_at: str
    refs: dict
    changes: list
    cut: bool
    target: str


class MergeRequest:
    def __init__(self, instance, project, source, branch, author):
        self.instance, self.project, self.source, self.author = instance, project, source, author
        self.history = project.store.history
        self.source_branch, self.target_branch = branch, "main"
        self.iid = len(project.requests) + 1
        project.requests[self.iid] = self
        self.state, self.draft, self.labels = "opened", False, []
        self.title, self.description = "Change", None
        self.head_pipeline = None
        self.reviewers = {}  # The state of each, by name.
        self.conflicts = False
        self.eligible_approvers = []  # Anyone, if empty.
        self.versions, self.discussions, self.notes, self.approvals = [], {}, {}, {}
        self.merge_commit = self.squash_commit = None
        self.stale_for = self.checking_for = 0
        self.touch()
        self.pushed()

    def touch(self):
        self.updated_at = self.instance.now()

    @property
    def tip(self):
        return self.source.store.branch(self.source_branch)

    @property
    def sha(self):
        """The head of the stored diff, which may lag the branch."""
        return self.versions[-1].refs["head_sha"] if self.versions else self.tip

    @property
    def pipeline(self):
        """The status of the head's pipeline, such as "running" or "success". Setting it sets a job's."""
        current = self.head_pipeline and self.head_pipeline.tests(self.sha)
        return self.head_pipeline.status if current else None

    @pipeline.setter
    def pipeline(self, status):
        self.set_job("test", status)

    def set_job(self, name, status):
        pipeline = self.head_pipeline if self.pipeline else self.start_pipeline()
        pipeline.add(name, status)

    def pipelines(self):
        """Merge request pipelines and then branch pipelines, each newest first, for any of its commits."""
        found = [
            each
            for each in {*self.project.pipelines, *self.source.pipelines}
            if each.ref.startswith(f"refs/merge-requests/{self.iid}/")
            or (each.project is self.source and each.ref == self.source_branch)
            if each.source != "parent_pipeline"
        ]
        return sorted(found, key=lambda each: (each.source != "merge_request_event", -each.id))

    def start_pipeline(self, kind="branch", project=None):
        """`kind` is "branch", "head" for a merge request pipeline, or "merge" for merged results."""
        sha, ref, source = self.sha, f"refs/merge-requests/{self.iid}/{kind}", "merge_request_event"
        if kind == "branch":
            ref, source = self.source_branch, "push"
        elif kind == "merge":
            sha = self.history.commit(ref, {}, [self.history.branches[self.target_branch], self.sha])
        pipeline = Pipeline(self.instance, project or self.source, sha, ref, source, self.author, self.sha)
        self.head_pipeline = next(each for each in self.pipelines() if each.tests(self.sha))
        return pipeline

    def pushed(self):
        self.stale_for = self.instance.head_lag
        if not self.stale_for:
            self.refresh()

    def was_read(self):
        self.checking_for = max(0, self.checking_for - 1)
        if self.stale_for == 1:
            self.refresh()
        self.stale_for = max(0, self.stale_for - 1)

    def refresh(self):
        """Make a new version of the diff, as the background job after a push does."""
        self.stale_for = 0
        if self.state != "opened":
            return
        start, head = self.history.branches[self.target_branch], self.tip
        refs = {"base_sha": self.history.merge_base(start, head), "head_sha": head, "start_sha": start}
        changes = self.history.changes(start, head)
        kept = diffs.shown(self.instance, changes)
        self.versions.append(
            Version(
                next(self.instance.ids), self.instance.now(), refs, kept, kept != changes, self.target_branch
            )
        )
        self.checking_for = self.instance.checking_reads
        self.touch()
        if len(self.versions) > 1:
            self.system_note(self.author, "added 1 commit")
            for discussion in self.discussions.values():
                self._trace(discussion)
            if self.instance.premium and self.project.reset_approvals_on_push:
                self.approvals.clear()

    def _trace(self, discussion):
        """Carry a thread to the newest version, or mark it outdated if its line has changed."""
        position, refs = discussion.position, self.versions[-1].refs
        if discussion.outdated or not position or not position["new_line"]:
            return
        old, new = (
            self.history.trees.get(at["head_sha"], {}).get(position["new_path"]) for at in (position, refs)
        )
        if (
            line := position["new_line"]
            if old == new
            else diffs.moved_lines(old, new).get(position["new_line"])
        ):
            position.update(refs, new_line=line)
            return
        discussion.outdated = True
        if self.project.settings["resolve_outdated_diff_discussions"]:
            discussion.resolve(self.author, True, self.instance.now())
        self.system_note(
            self.author, f"changed this line in version {len(self.versions)} of the diff", discussion
        )

    def _store(self, user, body, discussion, system=False):
        note = Note(next(self.instance.ids), discussion, user, body, self.instance.now(), system)
        discussion.id = discussion.id or hashlib.sha1(b"%d" % note.id).hexdigest()
        discussion.notes.append(note)
        self.discussions[discussion.id], self.notes[note.id] = discussion, note
        self.updated_at = note.created_at
        return note

    def system_note(self, user, body, discussion=None):
        return self._store(user, body, discussion or Discussion("", thread=False), system=True)

    def _interpret(self, user, body):
        """Run a note's quick actions, and return what is left of it."""
        if len(body.encode()) > 2**20 or len(body) > 1_000_000:
            refuse(400, '400 Bad request - Note {:note=>["is too long"]}')
        text, commands = quick_actions.extract(body)
        if not text and not commands:
            refuse(400, """400 Bad request - Note {:note=>["can't be blank"]}""")
        for command, argument in commands:
            self.instance.quick_actions.append((user.username, command))
            if command == "approve":
                self.approve(user)
            elif command == "unapprove":
                self.unapprove(user)
            elif command == "close":
                self.state = "closed"
            elif command in ("draft", "ready"):
                self.draft = command == "draft"
            elif command == "label":
                self.labels.append(argument.strip('~"'))
        return text or refuse(202, "202 Accepted")

    def add_note(self, user, body, *, thread=False, position=None):
        if position:
            position = {"old_line": None, "new_line": None, "line_range": None, **position}
        fits = not position or self._fits(position)
        note = self._add(user, body, Discussion("", thread, position))
        if not fits:
            refuse(500, "500 Internal Server Error")  # The hunk is looked up after the note is saved.
        if position and position["head_sha"] != self.sha:
            self._trace(note.discussion)
        return note

    def _add(self, user, body, discussion):
        if len(self.notes) >= self.instance.max_notes:
            refuse(400, '400 Bad request - Note {:base=>["Maximum number of comments exceeded"]}')
        return self._store(user, self._interpret(user, body), discussion)

    def _fits(self, position):
        """Refuses a bad path or line. False for commits that are no version of this merge request."""
        version = next((v for v in reversed(self.versions) if v.refs.items() <= position.items()), None)
        if not version:
            return False
        change = diffs.find_change(version.changes, position)
        lines = (position["old_line"], position["new_line"])
        on_file = position["position_type"] == "file"
        if not change or not (on_file or lines in diffs.line_pairs(change.old, change.new)):
            errors = """{:line_code=>["can't be blank", "must be a valid line code"]}"""
            refuse(400, f"400 Bad request - Note {errors}")
        return True

    def reply(self, user, discussion, body):
        resolved = discussion.resolved
        note = self._add(user, body, discussion)
        discussion.thread, note.resolved_by = True, user if resolved else None
        return note

    def _own(self, user, note):
        if note.system or (user is not note.author and user.role < MAINTAINER):
            refuse(403, "403 Forbidden")

    def edit(self, user, note, body):
        self._own(user, note)
        note.body = self._interpret(user, body)
        self.touch()

    def delete(self, user, note):
        self._own(user, note)
        del self.notes[note.id]
        note.discussion.notes.remove(note)
        if not note.discussion.notes:
            del self.discussions[note.discussion.id]

    def resolve(self, user, discussion, resolved):
        if not discussion.thread or (user is not self.author and user.role < DEVELOPER):
            refuse(403, "403 Forbidden")
        discussion.resolve(user, resolved, self.instance.now())
        self.instance.now(after=5000)  # Nobody resolves and pushes in the same instant.

    def approve(self, user):
        if user.username in self.approvals or user.role < DEVELOPER or self.state == "merged":
            return False
        self.approvals[user.username] = self.instance.now()
        self.system_note(user, "approved this merge request")
        if user.username in self.reviewers:
            self.reviewers[user.username] = "approved"
        return True

    def request_changes(self, user):
        self.unapprove(user)
        self.reviewers[user.username] = "requested_changes"
        self.system_note(user, "requested changes")

    def unapprove(self, user):
        if self.state == "merged" or not self.approvals.pop(user.username, None):
            return False
        self.system_note(user, "unapproved this merge request")
        return True

    def threads_block(self):
        return self.project.settings["only_allow_merge_if_all_discussions_are_resolved"] and any(
            each.thread and not each.resolved for each in self.discussions.values()
        )

    def approval_rule(self):
        accounts, eligible = self.instance.accounts, self.eligible_approvers
        given = [accounts[name].json() for name in self.approvals if not eligible or name in eligible]
        return {
            "rule_type": "regular" if eligible else "any_approver",
            "eligible_approvers": [accounts[name].json() for name in eligible],
            "approvals_required": self.project.approvals_required,
            "approved_by": given,
            "approved": len(given) >= self.project.approvals_required,
        }

    def merge_status(self):
        settings = self.project.settings
        needs_pipeline = settings["only_allow_merge_if_pipeline_succeeds"]
        checks = {
            "preparing": not self.versions,
            "not_open": self.state != "opened",
            "checking": self.checking_for,
            "draft_status": self.draft,
            "not_approved": self.instance.premium and not self.approval_rule()["approved"],
            "conflict": self.conflicts,
            "discussions_not_resolved": self.threads_block(),
            "ci_still_running": needs_pipeline and self.pipeline == "running",
            "ci_must_pass": needs_pipeline and self.pipeline != "success",
            "need_rebase": settings["merge_method"] == "ff"
            and self.history.branches[self.target_branch] not in self.history.ancestors(self.sha),
        }
        return next((status for status, failed in checks.items() if failed), "mergeable")

    def check_sha(self, sha):
        if sha and sha != self.sha:
            refuse(409, f"SHA does not match HEAD of source branch: {self.sha}")

    def merge(self, user, sha, squash):
        """Nothing pins the target."""
        if user.role < self.project.merge_role:
            refuse(401, "401 Unauthorized")
        self.check_sha(sha)
        if self.merge_status() != "mergeable":
            refuse(405, "405 Method Not Allowed")
        if self.sha != self.tip:
            refuse(422, "Branch cannot be merged")
        if squash:
            self.squash_commit = self.history.merge(self.target_branch, self.sha, squash=True)
        elif self.project.settings["merge_method"] == "ff":
            self.history.branches[self.target_branch] = self.sha
        else:
            self.merge_commit = self.history.merge(self.target_branch, self.sha)
        self.state = "merged"
        self.touch()
