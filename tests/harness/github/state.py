"""What the simulated GitHub holds, and the switches for behaviour that differs or is unconfirmed."""

import base64
import itertools
import time
from collections import defaultdict
from dataclasses import dataclass, field

from harness.github.results import Results
from harness.simulator import Refuse
from harness.world import AUTHOR, BOT, FORMER_BOT, OWNER, REVIEWER

DOCS = "https://docs.github.com/rest"
NOT_ACCESSIBLE = "Resource not accessible by integration"
_APPS = {"actions": (41898282, "github-actions"), "installation": (7001, "publisher")}


def refuse(status, message, errors=None):
    body = {"message": message, "documentation_url": DOCS, "status": str(status)}
    return Refuse(status, body | ({"errors": errors} if errors else {}))


def missing():
    return refuse(404, "Not Found")


def invalid(resource, name, message):
    error = {"resource": resource, "code": "custom", "field": name, "message": message}
    return refuse(422, "Validation Failed", [error])


@dataclass(frozen=True)
class Account:
    name: str  # As tests know it.
    id: int
    slug: str
    type: str = "User"

    @property
    def login(self):
        return f"{self.slug}[bot]" if self.type == "Bot" else self.slug


@dataclass(eq=False)
class Repo:
    id: int
    owner: Account
    name: str
    store: object
    description: str | None = None
    private: bool = True
    hidden_for: int = 0
    pulls: list = field(default_factory=list)
    activity: list = field(default_factory=list)
    creator: Account | None = None
    first_pusher: Account | None = None
    results: dict = field(default_factory=lambda: defaultdict(Results))  # By commit.
    settings: dict = field(default_factory=dict)  # Shown as they are by `GET /repos/:owner/:repo`.
    rows: dict = field(default_factory=lambda: defaultdict(list))  # Its labels, hooks and the like.

    @property
    def path(self):
        return f"{self.owner.login}/{self.name}"


@dataclass(eq=False)
class Review:
    id: int
    author: Account
    state: str
    body: str
    commit: str
    submitted: str | None


@dataclass(eq=False)
class Comment:
    id: int
    author: Account
    body: str
    shown_from: int  # The first listing that has it.
    review: Review | None = None  # Plain comments have none.
    path: str | None = None
    line: int | None = None
    start_line: int | None = None
    root: "Comment | None" = None
    replies: list = field(default_factory=list)
    resolved_by: Account | None = None
    editor: Account | None = None

    @property
    def pending(self):
        return bool(self.review) and self.review.state == "PENDING"


class State:
    # The bot's token: "classic" and "fine-grained" are a person's, "actions" is GITHUB_TOKEN, and
    # "installation" is an App's. Set it before the bot acts: the last two are other accounts.
    token_kind = "classic"
    scopes = "repo, workflow"  # Of a classic token.
    read_only = False
    contents_write = True
    workflows_write = True
    members_read = True
    bot_role_pushes = True
    actions_may_approve = True

    # Comments and reviews.
    rewrites_bodies = True  # Trims, and turns CRLF into LF.
    gateway_fails_from = 30  # A review of this many comments is stored, and answered with 502.
    leaves_empty_review = False  # After a bad anchor.
    lists_pending_threads = True  # To their author.
    names_bot_resolver = False
    plain_comment_cap = 2500  # For the API; `Pull.comment` is not bound by it.
    listing_lag = 0  # How many listings miss a comment that the API has just made.
    links_last_page = True

    # Diffs.
    max_files = 3000
    max_patch_lines = 20_000
    max_counted_files = 3000  # Later files have neither a patch nor counts, like binary ones.
    max_tree_entries = 100_000
    max_inline_content = 2**20
    max_blob_text = 512_000  # GraphQL cuts the text there.
    head_lag = 0  # How many reads of a pull request miss a push.

    # Approving and merging.
    mergeable_lag = 0  # How many reads after a push find `mergeable` null.
    moves_review_commit = False
    dismisses_stale_reviews = False
    required_approvals = 0
    gives_review_decision = True
    requires_resolved_threads = False
    required_checks = ()
    classic_protection = False  # The rules above are a ruleset's, unless this is set.
    checks_read = True
    actions_read = True
    statuses_read = True
    statuses_write = True
    restricts_dismissals = False
    base_modified = 0  # How many merges get the transient 405.
    repeat_merge_status = 200

    new_repository_lag = 0  # How many requests find a new repository missing.
    new_branch_lag = 0  # How many writes of a protection rule find the branch missing.
    organisation_owners = ()  # By name. The other people are members.
    plan = "enterprise"  # Of every account.
    shows_plan = True  # An organisation shows it only to its owners.

    def __init__(self, folder):
        self.folder = folder
        self.url = ""
        self.repos, self.redirects, self.teams = {}, {}, {}
        self.standing = {}  # By name, a reviewer's association and right to push. By default, a member's.
        self.listings = 0
        self.ids = itertools.count(2**31 + 1)  # Past what GraphQL's Int holds, as on github.com.
        self._clock = itertools.count(1_800_000_000)
        names = (BOT, FORMER_BOT, AUTHOR, REVIEWER)
        self._accounts = {name: Account(name, 101 + n, name) for n, name in enumerate(names)}
        self._accounts[OWNER] = Account(OWNER, 100, OWNER, "Organization")
        self.tokens = {f"ghp_simulated-{name}-secret": name for name in names}

    def now(self):
        """Each event is one second after the last."""
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(next(self._clock)))

    def account(self, name):
        if name == BOT and self.token_kind in _APPS:
            return Account(BOT, *_APPS[self.token_kind], "Bot")
        return self._accounts[name]

    def by_login(self, login):
        accounts = (*map(self.account, self._accounts), self._accounts[BOT])
        return next((account for account in accounts if account.login == login.lower()), None)

    def caller(self, request):
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme == "Basic":
            token = base64.b64decode(token).decode().partition(":")[2]
        if token not in self.tokens:
            raise refuse(401, "Bad credentials")
        return self.account(self.tokens[token])

    def may_write(self, account, contents=False):
        limited = self.read_only or (contents and not (self.contents_write and self.bot_role_pushes))
        return account.name != BOT or not limited

    def writer(self, request, contents=False):
        if not self.may_write(account := self.caller(request), contents):
            raise refuse(403, NOT_ACCESSIBLE)
        return account

    def repo(self, owner, name, request=None):
        """With a request, an old name redirects; without, it leads to the repository."""
        path = f"{owner}/{name}".lower()
        repo = self.repos.get(path) or self.redirects.get(path)
        if repo is None:
            raise missing()
        if repo.hidden_for:
            repo.hidden_for -= 1
            raise missing()
        if request and path not in self.repos:
            url = f"{self.url}/api/v3/repositories/{repo.id}"
            body = {"message": "Moved Permanently", "url": url, "documentation_url": DOCS}
            raise Refuse(301 if request.method == "GET" else 307, body, {"Location": url})
        return repo

    def add_repo(self, path, store, **fields):
        owner, name = path.split("/")
        repo = self.repos[path.lower()] = Repo(
            next(self.ids) % 2**31, self.by_login(owner), name, store, **fields
        )
        self.redirects.pop(path.lower(), None)
        return repo
