"""A pull request: its rules, which the APIs share, and `harness.world.Pull`."""

import difflib
import functools
import re

from harness.github.results import CommitStatus, Run
from harness.github.state import Comment, Review
from harness.world import BOT, Seen

_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@", re.M)


def locked(method):
    @functools.wraps(method)
    def call(self, *args, **kwargs):
        with self.routes.lock:
            return method(self, *args, **kwargs)

    return call


@functools.lru_cache(maxsize=256)
def _surviving_lines(old, new):
    blocks = difflib.SequenceMatcher(None, old.split(b"\n"), new.split(b"\n")).get_matching_blocks()
    return {a + n: b + n for a, b, size in blocks for n in range(1, size + 1)}


@functools.lru_cache(maxsize=256)
def _hunks(patch):
    return [range(int(start), int(start) + int(count or 1)) for start, count in _HUNK.findall(patch)]


class GitHubPull:
    def __init__(self, world, target, source, branch, author):
        self.world, self.routes, self.history = world, world.routes, target.store.history
        self.target, self.source, self.branch, self.author = target, source, branch, author
        self.number = len(target.pulls) + 1
        self.base = "main"
        self.base_snapshot = self.tip
        self.draft = self.closed = self.conflicts = self.fork_deleted = False
        self.labels, self.reviews = [], []
        self.title, self.description = "A change", ""
        self.all_comments = {}
        self.merged_head = self.merge_commit = None
        self.updated = world.now()
        self._stale_head, self._stale_reads, self.computing = None, 0, 0
        target.pulls.append(self)

    @property
    def repo(self):
        return self.target.path

    @property
    def url(self):
        return f"{self.world.url}/{self.repo}/pull/{self.number}"

    @property
    def head(self):
        return self.merged_head or self.source.store.branch(self.branch)

    @property
    def tip(self):
        return self.history.branches[self.base]

    @property
    def results(self):
        return self.target.results[self.head]

    @property
    def checks(self):
        return self.results.checks

    # Rules.

    def shown_head(self):
        self._stale_reads -= 1
        return self._stale_head if self._stale_reads >= 0 else self.head

    def changes(self, commit=None):
        return self.history.changes(self.base_snapshot if self.merged_head else self.tip, commit or self.head)

    def anchor_problem(self, commit, path, line, start_line):
        change = next((c for c in self.changes(commit) if (c.new_path or c.old_path) == path), None)
        if change is None:
            return "Path could not be resolved"
        if line is None:
            return None
        if change.patch.count("\n") > self.world.max_patch_lines:
            return f"Diff entry {path} diff is too large"
        hunk = next((hunk for hunk in _hunks(change.patch) if line in hunk), None)
        if hunk is None:
            return "Line could not be resolved"
        if start_line is not None and start_line >= line:
            return "Pull request review thread start line must precede the end line."
        if start_line is not None and start_line not in hunk:
            return "Pull request review thread start line must be part of the same hunk as the line."
        return None

    def present_line(self, comment):
        """Where a thread's line is at the head; None once it is outdated."""
        old, new = (self.history.trees[sha].get(comment.path) for sha in (comment.review.commit, self.head))
        if old is new:
            return comment.line
        return _surviving_lines(old.content, new.content).get(comment.line) if old and new else None

    def add_review(self, author, state, body="", commit=None):
        self.updated = self.world.now()
        submitted = None if state == "PENDING" else self.updated
        self.reviews.append(Review(next(self.world.ids), author, state, body, commit or self.head, submitted))
        return self.reviews[-1]

    def add_comment(self, author, body, lag=0, **where):
        comment = Comment(next(self.world.ids), author, self.stored(body), self.world.listings + lag, **where)
        self.all_comments[comment.id] = comment
        if comment.root:
            comment.root.replies.append(comment)
        self.updated = self.world.now()
        return comment

    def stored(self, body):
        return body.replace("\r\n", "\n").strip() if self.world.rewrites_bodies else body

    def change(self, comment, editor, body):
        comment.body, comment.editor = self.stored(body), editor

    def visible(self, viewer, *, inline):
        """The comments that an API lists."""
        drafts_of = viewer if self.world.lists_pending_threads else None
        return [
            comment
            for comment in self.all_comments.values()
            if bool(comment.review) == inline
            and (not self.world.listing_lag or comment.shown_from <= self.world.listings)
            and (not comment.pending or comment.author == drafts_of)
        ]

    def pending_review(self, author):
        return next((r for r in self.reviews if r.state == "PENDING" and r.author == author), None)

    def obstacle(self):
        """The `mergeable_state` that stops a merge, if any."""
        threads = (c for c in self.all_comments.values() if c.review and not c.root and not c.pending)
        if self.draft or self.conflicts:
            return "draft" if self.draft else "dirty"
        if len(self.approvers()) < self.world.required_approvals or (
            self.world.requires_resolved_threads and not all(c.resolved_by for c in threads)
        ):
            return "blocked"
        if self.world.required_approvals and "CHANGES_REQUESTED" in self.opinions().values():
            return "blocked"
        return None if all(map(self.results.passes, self.world.required_checks)) else "blocked"

    def opinions(self):
        return {r.author.name: r.state for r in self.reviews if r.state not in ("COMMENTED", "PENDING")}

    def merge(self, method):
        self.base_snapshot = self.tip
        self.merge_commit = self.history.merge(self.base, self.head, squash=method != "merge")
        self.merged_head, self.updated = self.head, self.world.now()

    def update(self, pin, rebase):
        """Why the branch is not updated, if it is not."""
        before = self.head
        if pin not in (None, before):
            return "expected head sha didn’t match current head ref."
        if not self.history.update(self.source.store.prefix + self.branch, self.tip, rebase):
            return "merge conflict between base and head"
        self.pushed(before, "force_push" if rebase else "push")
        return None

    def pushed(self, before, kind):
        world = self.world
        self.updated, self.computing = world.now(), world.mergeable_lag
        self._stale_head, self._stale_reads = before, world.head_lag if before else 0
        after = self.source.store.branch(self.branch)
        self.source.activity.append((f"refs/heads/{self.branch}", before, after, self.updated, kind))
        for review in self.reviews:
            if review.state == "APPROVED" and world.dismisses_stale_reviews:
                review.state = "DISMISSED"
            elif review.state == "APPROVED" and world.moves_review_commit:
                review.commit = after
        return after

    # What people do.

    @locked
    def push(self, files):
        before = self.head
        self.history.commit(self.source.store.prefix + self.branch, files)
        return self.pushed(before, "push")

    @locked
    def force_push(self, sha):
        before = self.head
        self.history.branches[self.source.store.prefix + self.branch] = sha
        self.pushed(before, "force_push")

    @locked
    def push_target(self, files):
        return self.history.commit(self.base, files)

    @locked
    def retarget(self, branch):
        self.base_snapshot = self.history.branches[branch] = self.tip
        self.base, self.updated = branch, self.world.now()

    @locked
    def describe(self, title, description=""):
        self.title, self.description, self.updated = title, description, self.world.now()

    @locked
    def set_draft(self, draft):
        self.draft, self.updated = draft, self.world.now()

    @locked
    def comments(self):
        return [
            Seen(
                c.id,
                c.author.name,
                c.body,
                thread=bool(c.review),
                path=c.path,
                line=c.line,
                resolved_by=c.resolved_by and c.resolved_by.name,
                replies=tuple(reply.body for reply in c.replies),
            )
            for c in self.all_comments.values()
            if not c.root and not c.pending
        ]

    @locked
    def comment(self, user, body, path=None, line=None):
        author = self.world.account(user)
        review = self.add_review(author, "COMMENTED") if path else None
        return self.add_comment(author, body, review=review, path=path, line=line).id

    @locked
    def start_review(self, user, comments, body=""):
        """Leave an unsubmitted review of (body, path, line) comments. Returns its id."""
        review = self.add_review(self.world.account(user), "PENDING", body)
        for text, path, line in comments:
            self.add_comment(review.author, text, review=review, path=path, line=line)
        return review.id

    @locked
    def reply(self, user, comment, body):
        author, root = self.world.account(user), self.all_comments[comment]
        if root.review:
            review = self.add_review(author, "COMMENTED", commit=root.review.commit)
            self.add_comment(author, body, review=review, path=root.path, line=root.line, root=root)
        else:
            self.add_comment(author, body)  # Plain comments have no replies.

    @locked
    def resolve(self, user, comment, resolved=True):
        self.all_comments[comment].resolved_by = self.world.account(user) if resolved else None

    @locked
    def edit(self, user, comment, body):
        self.change(self.all_comments[comment], self.world.account(user), body)

    @locked
    def delete(self, comment):
        gone = self.all_comments.pop(comment)
        if gone.root:
            gone.root.replies.remove(gone)
        elif gone.replies:  # The thread lives on, and its first reply now opens it.
            heir, *rest = gone.replies
            heir.root, heir.replies, heir.resolved_by = None, rest, gone.resolved_by
            for reply in rest:
                reply.root = heir

    @locked
    def approve(self, user):
        self.add_review(self.world.account(user), "APPROVED")

    @locked
    def request_changes(self, user):
        self.add_review(self.world.account(user), "CHANGES_REQUESTED")

    @locked
    def set_check(self, name, state):
        self.checks[name] = {"passed": "SUCCESS", "failed": "FAILURE", "running": None}[state]

    @locked
    def set_status(self, user, context, state, description=None):
        status = CommitStatus(next(self.world.ids), self.world.account(user), context, state, description)
        self.results.statuses.append(status)

    @locked
    def start_workflow(self, workflow, event="pull_request", commit=None):
        """A run of Actions that has no job yet."""
        run = Run(self.world, next(self.world.ids), workflow, event, self.branch, self.world.now())
        self.target.results[commit or self.head].runs.append(run)
        return run

    @locked
    def bot_statuses(self):
        own = (status for status in self.results.statuses if status.creator.name == BOT)
        return [(status.context, status.state == "success", status.description) for status in own]

    @locked
    def approvers(self):
        return {name for name, state in self.opinions().items() if state == "APPROVED"}

    def merged(self):
        return self.merged_head

    @locked
    def target_log(self):
        return self.history.first_parents(self.tip)
