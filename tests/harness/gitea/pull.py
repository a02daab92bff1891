"""A pull request on the real Gitea, from the people's side."""

import re
from dataclasses import replace

from harness.gitea.server import wait_for
from harness.simulator import git, git_commit
from harness.world import AUTHOR, BOT, REVIEWER, Seen

# Gitea's numbers for kinds of comment and review, and for a pull's status.
_PLAIN, _INLINE, _PUSH = 0, 21, 29
_PENDING, _APPROVED, _REJECTED = 0, 1, 3
_CHECKING = 1

_COMMENTS = f"""
SELECT c.id, poster.name, c.content, c.tree_path, c.line, resolver.name, c.review_id,
       c.type = {_INLINE} AND r.reviewer_id != c.poster_id
FROM comment c JOIN user poster ON poster.id = c.poster_id
LEFT JOIN user resolver ON resolver.id = c.resolve_doer_id LEFT JOIN review r ON r.id = c.review_id
WHERE c.issue_id = ? AND (c.type = {_PLAIN} OR c.type = {_INLINE} AND r.type != {_PENDING}) ORDER BY c.id
"""


class GiteaPull:
    def __init__(self, world, repo, source_repo, branch, head):
        self._server = server = world.server
        self.repo, self.source_repo, self.branch, self.head = repo, source_repo, branch, head
        self.target = "main"
        self._replies = set()
        source = branch if source_repo == repo else f"{AUTHOR}:{branch}"
        wanted = {"title": "Change", "base": self.target, "head": source}
        made = server.api("POST", f"repos/{repo}/pulls", wanted, AUTHOR)
        self.number = made["number"]
        self.url = f"{world.site.url}/{repo}/pulls/{self.number}"
        self.api_path = f"repos/{repo}/pulls/{self.number}"
        [(self._issue,)] = server.rows("SELECT issue_id FROM pull_request WHERE id = ?", made["id"])

    def _column(self, name):
        return self._server.rows(f"SELECT {name} FROM pull_request WHERE issue_id = ?", self._issue)[0][0]

    def _is_open(self):
        return self._server.rows("SELECT 1 FROM issue WHERE id = ? AND NOT is_closed", self._issue)

    def _pushes(self):
        return self._server.rows("SELECT id FROM comment WHERE issue_id = ? AND type = ?", self._issue, _PUSH)

    def _git(self, *args):
        return git(self._server.git_dir(self.repo), *args)

    def settle(self):
        """Wait until Gitea knows whether the pull can be merged."""
        wait_for(lambda: self._column("status") != _CHECKING or not self._is_open(), "the end of its check")

    def push(self, files):
        self._moved(git_commit(self._server.git_dir(self.source_repo), self.branch, files, self.head))
        return self.head

    def force_push(self, sha):
        git(self._server.git_dir(self.source_repo), "update-ref", f"refs/heads/{self.branch}", sha)
        self._moved(sha)

    def _moved(self, sha):
        old, self.head, before = self.head, sha, self._pushes()
        if sha != old:
            self._announce(self.source_repo, AUTHOR, {self.branch: (old, sha)})
            wait_for(lambda: self._pushes() != before or not self._is_open(), "the push's comment")

    def push_target(self, files):
        old = self._git("rev-parse", f"refs/heads/{self.target}")
        new = git_commit(self._server.git_dir(self.repo), self.target, files, old)
        self._announce(self.repo, REVIEWER, {self.target: (old, new)})
        return new

    def _announce(self, repo, user, moves):
        """Tell Gitea of a push to either branch, and wait until it has dealt with it.

        Gitea does so in the background (`AddTestPullRequestTask`). Its last step is to count the commits
        ahead and behind, and those may come out as they were. So the count ahead, which Gitea never reads,
        is erased first. The status is set early, so that the old one is not taken for the new check's.
        """
        erase = f"UPDATE pull_request SET commits_ahead = -1, status = {_CHECKING} WHERE issue_id = ?"
        if self._is_open():
            self._server.write(erase, self._issue)
        self._server.announce(repo, user, moves)
        wait_for(lambda: not self._is_open() or self._is_counted(), "the push")
        self.settle()

    def _is_counted(self):
        if self._column("commits_ahead") < 0:
            return False
        behind = self._git("rev-list", "--count", f"refs/pull/{self.number}/head..refs/heads/{self.target}")
        return self._column("commits_behind") == int(behind)

    def retarget(self, branch):
        tip = self._git("rev-parse", f"refs/heads/{self.target}")
        self._git("update-ref", f"refs/heads/{branch}", tip)
        self._server.announce(self.repo, AUTHOR, {branch: (None, tip)})
        self._server.api("PATCH", self.api_path, {"base": branch}, AUTHOR)
        self.target = branch

    def describe(self, title, description=""):
        self._server.api("PATCH", self.api_path, {"title": title, "body": description}, AUTHOR)

    def set_draft(self, draft):
        self._server.api("PATCH", self.api_path, {"title": "WIP: Change" if draft else "Change"}, AUTHOR)

    def comments(self):
        seen, openers = {}, {}
        for id, author, body, path, line, resolver, review, guest in self._server.rows(
            _COMMENTS, self._issue
        ):
            opener = openers.setdefault((review, path, line), id)
            if not (guest or id in self._replies):
                seen[id] = Seen(id, author, body, bool(path), path or None, line or None, resolver)
            elif opener in seen:
                seen[opener] = replace(seen[opener], replies=(*seen[opener].replies, body))
        return list(seen.values())

    def files_tab(self, user=REVIEWER, query=""):
        """Whether each comment on the Files Changed page is "shown" or "folded", by id."""
        page = self._server.page(user, f"/{self.repo}/pulls/{self.number}/files{query}")
        return {
            int(id): "folded" if "tw-hidden" in conversation.partition(">")[0] else "shown"
            for conversation in page.split('<div id="code-comments-')[1:]
            for id in re.findall(r'id="issuecomment-(\d+)"', conversation)
        }

    def comment(self, user, body, path=None, line=None):
        if path is None:
            address = f"repos/{self.repo}/issues/{self.number}/comments"
            return self._server.api("POST", address, {"body": body}, user)["id"]
        review = {"event": "COMMENT", "comments": [{"path": path, "new_position": line, "body": body}]}
        return self._newest(self._server.api("POST", f"{self.api_path}/reviews", review, user)["id"])

    def _newest(self, review):
        query = "SELECT max(id) FROM comment WHERE review_id = ? AND type = ?"
        return self._server.rows(query, review, _INLINE)[0][0]

    def reply(self, user, comment, body):
        query = "SELECT review_id, tree_path, line FROM comment WHERE id = ?"
        [(review, path, line)] = self._server.rows(query, comment)
        assert review, "Gitea has no replies to plain comments"
        place = {"side": "proposed", "path": path, "line": line, "latest_commit_id": self.head}
        fields = {"origin": "timeline", "content": body, "single_review": "true", "reply": review, **place}
        self._server.form(user, f"/{self.repo}/pulls/{self.number}/files/reviews/comments", fields)
        self._replies.add(self._newest(review))

    def resolve(self, user, comment, resolved=True):
        self._server.resolve(user, self.repo, comment, resolved)

    def edit(self, user, comment, body):
        self._server.api("PATCH", f"repos/{self.repo}/issues/comments/{comment}", {"body": body}, user)

    def delete(self, comment):
        self._server.api("DELETE", f"repos/{self.repo}/issues/comments/{comment}")

    def approve(self, user):
        self._server.api("POST", f"{self.api_path}/reviews", {"event": "APPROVED"}, user)

    def request_changes(self, user):
        review = {"event": "REQUEST_CHANGES", "body": "Not yet."}
        self._server.api("POST", f"{self.api_path}/reviews", review, user)

    def set_check(self, name, state, link=""):
        state = {"passed": "success", "failed": "failure", "running": "pending"}.get(state, state)
        status = {"context": name, "state": state, "target_url": link}
        self._server.api("POST", f"repos/{self.repo}/statuses/{self.head}", status)

    def bot_statuses(self):
        query = """
        SELECT context, state, description FROM commit_status
        WHERE repo_id = ? AND sha = ? AND creator_id = ? ORDER BY id
        """
        rows = self._server.rows(query, self._column("base_repo_id"), self.head, self._server.ids[BOT])
        return [(name, state == "success", description) for name, state, description in rows]

    def approvers(self):
        query = f"""
        SELECT name, type = {_APPROVED} AND NOT dismissed FROM
        (SELECT r.id, u.name, r.type, r.dismissed FROM review r JOIN user u ON u.id = r.reviewer_id
         WHERE r.issue_id = ? AND r.type IN ({_APPROVED}, {_REJECTED})) ORDER BY id
        """
        return {name for name, stands in dict(self._server.rows(query, self._issue)).items() if stands}

    def merged(self):
        return self._git("rev-parse", f"refs/pull/{self.number}/head") if self._column("has_merged") else None

    def target_log(self):
        return self._git("rev-list", "--first-parent", f"refs/heads/{self.target}").split()
