"""GraphQL, really executed. Objects are dicts; a field that takes arguments is a function."""

import functools
from pathlib import Path

import graphql

from harness.github.state import NOT_ACCESSIBLE
from harness.github.stores import object_id
from harness.simulator import Refuse
from harness.world import BOT


@functools.cache
def schema():
    return graphql.build_schema(Path(__file__).with_name("schema.graphql").read_text())


@functools.cache
def _parsed(text):
    document = graphql.parse(text)
    return document, graphql.validate(schema(), document)


class _Failure(Exception):
    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


def serve(world, request):
    """Always 200, and each field fails by itself."""
    root = _Root(world, world.caller(request))
    document, errors = _parsed(request.json["query"])
    if errors:
        return {"errors": [error.formatted for error in errors]}
    result = graphql.execute_sync(schema(), document, root, variable_values=request.json.get("variables"))
    errors = []
    for error in result.errors or ():
        if error.original_error and not isinstance(error.original_error, _Failure):
            raise error.original_error
        errors.append({**error.formatted, "type": getattr(error.original_error, "kind", "")})
    return {"data": result.data, **({"errors": errors} if errors else {})}


def _connection(rows, render, key=lambda row: row.id, first=None, after=None, last=None, before=None):
    """A cursor is a row's key, so it outlives the row."""
    if not 1 <= (first or last or 0) <= 100:
        raise _Failure("EXCESSIVE_PAGINATION", "Pass `first` or `last`, from 1 to 100.")
    start = sum(key(row) <= int(after) for row in rows) if after else 0
    end = sum(key(row) < int(before) for row in rows) if before else len(rows)
    start, end = (start, min(end, start + first)) if first else (max(start, end - last), end)
    page = rows[start:end]
    info = {"hasPreviousPage": start > 0, "hasNextPage": end < len(rows)}
    if page:
        info |= {"startCursor": str(key(page[0])), "endCursor": str(key(page[-1]))}
    return {"totalCount": len(rows), "pageInfo": info, "nodes": [render(row) for row in page]}


def _actor(account):
    """A Bot's login has no `[bot]` here."""
    return account and {"__typename": account.type, "login": account.slug, "databaseId": account.id}


def _not_found(what):
    return _Failure("NOT_FOUND", f"Could not resolve to {what}.")


class _Root:
    def __init__(self, world, account):
        self._world, self._account = world, account
        self._resolves = world.may_write(account, contents=True)
        self.viewer = {"login": account.login, "databaseId": account.id}

    def repository(self, _, owner, name):
        try:
            repo = self._world.repo(owner, name)
        except Refuse:
            raise _not_found(f"a Repository with the name '{owner}/{name}'") from None
        return {
            "databaseId": repo.id,
            "pullRequests": functools.partial(self._pulls, repo),
            "pullRequest": lambda _, number: self._pull(repo, number),
            "object": lambda _, expression: self._object(repo, *expression.split(":", 1)),
        }

    def _object(self, repo, ref, path=None):
        commit = repo.store.commit(ref)
        if path is None:
            return commit and {"__typename": "Commit", "oid": commit}
        if not (file := commit and repo.store.files(commit).get(path)) or file.mode == "160000":
            return None
        text = file.content[: self._world.max_blob_text].decode(errors="replace")
        return {"__typename": "Blob", "oid": object_id(file), "text": None if "\0" in text else text}

    def repositoryOwner(self, _, login):
        owner = self._world.by_login(login)
        lists = {"teams": self._teams, "repositories": self._repositories}
        return owner and _actor(owner) | {name: functools.partial(f, owner) for name, f in lists.items()}

    def _repositories(self, owner, _, ownerAffiliations, **page):
        repos = sorted((r for r in self._world.repos.values() if r.owner == owner), key=lambda r: r.id)
        return _connection(repos, lambda repo: {"nameWithOwner": repo.path}, **page)

    def _pulls(self, repo, _, orderBy, **page):
        assert orderBy == {"field": "UPDATED_AT", "direction": "DESC"}, "No other order is simulated."
        rows = list(enumerate(sorted(repo.pulls, key=lambda pull: pull.updated, reverse=True), 1))
        return _connection(rows, lambda row: self._pull(repo, row[1].number), key=lambda row: row[0], **page)

    def resolveReviewThread(self, _, input):
        return self._resolve(input["threadId"], self._account)

    def unresolveReviewThread(self, _, input):
        return self._resolve(input["threadId"], None)

    def updatePullRequestReviewComment(self, _, input):
        pull, comment = self._find(input["pullRequestReviewCommentId"], "PRRC_")
        if not self._world.may_write(self._account):
            raise _Failure("FORBIDDEN", NOT_ACCESSIBLE)
        pull.change(comment, self._account, input["body"])
        return {"pullRequestReviewComment": self._comment(comment)}

    def updatePullRequestBranch(self, _, input):
        path, number = input["pullRequestId"].split("#")
        pull = self._world.repo(*path.split("/")).pulls[int(number) - 1]
        if problem := pull.update(input.get("expectedHeadOid"), input.get("updateMethod") == "REBASE"):
            raise _Failure("UNPROCESSABLE", problem)
        return {"pullRequest": {"id": input["pullRequestId"]}}

    def _resolve(self, thread, by):
        pull, comment = self._find(thread, "PRRT_")
        if not self._resolves:
            raise _Failure("FORBIDDEN", NOT_ACCESSIBLE)
        comment.resolved_by = by and (comment.resolved_by or by)
        return {"thread": self._thread(pull, comment)}

    def _find(self, node, prefix):
        for repo in self._world.repos.values():
            for pull in repo.pulls:
                if comment := pull.all_comments.get(int(node.removeprefix(prefix))):
                    return pull, comment
        raise _not_found(f"a node with the global id of '{node}'")

    def _teams(self, owner, _, userLogins=(), **page):
        if self._account.name == BOT and not self._world.members_read:
            return _connection([], None, **page)
        rows = [
            (number, {"slug": slug, "combinedSlug": f"{owner.login}/{slug}"})
            for number, (slug, members) in enumerate(self._world.teams.items(), 1)
            if not userLogins or any(self._world.account(name).login in userLogins for name in members)
        ]
        return _connection(rows, lambda row: row[1], key=lambda row: row[0], **page)

    def _pull(self, repo, number):
        if not 0 < number <= len(repo.pulls):
            raise _not_found(f"a PullRequest with the number of {number}")
        pull, viewer = repo.pulls[number - 1], self._account

        def threads(_, **page):
            self._world.listings += page.keys() == {"first"}
            roots = [comment for comment in pull.visible(viewer, inline=True) if not comment.root]
            return _connection(roots, functools.partial(self._thread, pull), **page)

        def reviews(_, states=None, **page):
            rows = [r for r in pull.reviews if not states or r.state in states]
            rows = [r for r in rows if r.state != "PENDING" or r.author == viewer]
            return _connection(rows, self._review, **page)

        def comments(_, **page):
            return _connection(pull.visible(viewer, inline=False), self._comment, **page)

        def decision(_):
            if (required := self._world.required_approvals) and self._world.gives_review_decision:
                if "CHANGES_REQUESTED" in pull.opinions().values():
                    return "CHANGES_REQUESTED"
                return "APPROVED" if len(pull.approvers()) >= required else "REVIEW_REQUIRED"
            return None

        def opinions(_, first, writersOnly):
            rows = [{"state": state} for state in pull.opinions().values() if state != "DISMISSED"]
            return {"totalCount": len(rows), "nodes": rows[:first]}

        rule = {
            "requiredApprovingReviewCount": self._world.required_approvals,
            "requiredStatusCheckContexts": self._world.required_checks,
            "requiresConversationResolution": self._world.requires_resolved_threads,
        }
        return {
            "id": f"{repo.path}#{number}",
            "number": number,
            "updatedAt": pull.updated,
            "author": _actor(pull.author),
            "baseRef": {"refUpdateRule": rule if self._world.classic_protection else None},
            "latestOpinionatedReviews": opinions,
            "repository": {"isPrivate": repo.private},
            "reviewThreads": threads,
            "reviews": reviews,
            "comments": comments,
            "reviewDecision": decision,
        }

    def _text(self, made):
        return {"fullDatabaseId": str(made.id), "body": made.body, "author": _actor(made.author)}

    def _review(self, review):
        association, pushes = self._world.standing.get(review.author.name, ("MEMBER", True))
        standing = {"authorAssociation": association, "authorCanPushToRepository": pushes}
        return {**self._text(review), **standing, "state": review.state}

    def _comment(self, comment):
        return {
            **self._text(comment),
            "id": f"PRRC_{comment.id}",
            "editor": _actor(comment.editor),
            "viewerDidAuthor": comment.author == self._account,
            "state": "PENDING" if comment.pending else "SUBMITTED",
        }

    def _thread(self, pull, root):
        line, by = pull.present_line(root), root.resolved_by
        named = by and (by.type != "Bot" or self._world.names_bot_resolver)
        return {
            "id": f"PRRT_{root.id}",
            "path": root.path,
            "line": line,
            "isOutdated": root.line is not None and line is None,
            "isResolved": bool(by),
            "resolvedBy": {"login": by.login, "databaseId": by.id} if named else None,
            # These follow the account's role, and not what its token may do. An App has no role.
            "viewerCanResolve": self._account.type == "User" and not by,
            "viewerCanUnresolve": self._account.type == "User" and bool(by),
            "comments": lambda _, **page: _connection([root, *root.replies], self._comment, **page),
        }
