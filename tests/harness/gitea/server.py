"""One real Gitea for this process: started on first use, and gone when the process is."""

import atexit
import base64
import contextlib
import http.client
import json as jsonlib
import os
import pwd
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.parse import urlencode

from harness.tools import program
from harness.world import AUTHOR, BOT, FORMER_BOT, OWNER, REVIEWER

ADMIN = "owner"
PASSWORD = secrets.token_urlsafe(16)  # Of every account.
_BROWSING = threading.Lock()

_SETTINGS = """\
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
PUBLIC_URL_DETECTION = auto
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/gitea.db
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[repository]
ROOT = {folder}/repositories
[git.config]
core.fsync = none
[security]
INSTALL_LOCK = true
INTERNAL_TOKEN = {internal_token}
PASSWORD_HASH_ALGO = pbkdf2_v1
[log]
LEVEL = Warn
[picture]
DISABLE_GRAVATAR = true
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
BATCH_LENGTH = 1
MAX_WORKERS = 4
[webhook]
ALLOWED_HOST_LIST = loopback
""" + "".join(
    f"[{section}]\nENABLED = false\n"
    for section in ("oauth2", "mailer", "actions", "packages", "mirror", "cron.update_checker")
)

# Standard input closes when this process ends, however it ends. The keeper has a process group of its own, so
# `kill 0` reaches only what Gitea left running.
_KEEPER = """\
"$0" --config app.ini web </dev/null >gitea.log 2>&1 &
read -r _
trap '' TERM
kill -KILL $!
kill -TERM 0
wait
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"""
_starting = threading.Lock()
_servers = []


def shared_server():
    """A new one takes over if Gitea has crashed."""
    with _starting:
        if has_crashed():
            print("Gitea crashed:", (_servers[-1].folder / "gitea.log").read_text()[-3000:], file=sys.stderr)
            _servers.clear()
        if not _servers:
            _servers.append(Server(program("gitea")))
        return _servers[-1]


def has_crashed():
    return bool(_servers) and not _servers[-1].healthy()


_stalls = []


def has_stalled():
    """Whether a wait for Gitea has run out in the test that is under way."""
    return bool(_stalls)


def forget_stalls():
    _stalls.clear()


class Stalled(AssertionError):
    """Gitea did not act on something that a test did to it."""


def wait_for(condition, what, seconds=60):
    end = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > end:
            _stalls.append(what)
            raise Stalled(f"Gitea never showed {what}")
        time.sleep(0.005)
    return value


class Server:
    def __init__(self, executable):
        # Gitea refuses to run as root, and `nobody` may be shut out of the checkout and of TMPDIR.
        self._account = pwd.getpwnam("nobody") if os.getuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="forgeonce-gitea-", dir="/tmp" if self._account else None))
        self._internal_token = secrets.token_hex(32)
        self._cookies = {}
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self._port = spare.getsockname()[1]
        self.url = f"http://127.0.0.1:{self._port}"
        self._start(executable)
        self.tokens = {ADMIN: self.new_token(ADMIN)}
        self._populate()

    def _start(self, executable):
        settings = _SETTINGS.format(folder=self.folder, port=self._port, internal_token=self._internal_token)
        (self.folder / "app.ini").write_text(settings)
        self.hand_over(self.folder)
        options = {"cwd": self.folder, "env": {"PATH": os.environ["PATH"], "HOME": str(self.folder)}}
        if self._account:
            options |= {"user": self._account.pw_uid, "group": self._account.pw_gid, "extra_groups": []}
            if subprocess.run(["sh", "-c", 'test -x "$0"', executable], **options).returncode:
                executable = shutil.copyfile(executable, self.folder / "gitea")
                executable.chmod(0o755)
        command = ["sh", "-c", _KEEPER, executable, self.folder]
        keeper = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            **options,
        )
        atexit.register(keeper.communicate)
        try:
            wait_for(self.healthy, "that it is running")
        except AssertionError as error:
            error.add_note((self.folder / "gitea.log").read_text()[-2000:])
            raise
        account = ["--username", ADMIN, "--email", f"{ADMIN}@example.com", "--password", PASSWORD]
        command = [executable, "--config", "app.ini", "admin", "user", "create", "--admin", *account]
        subprocess.run(command, check=True, capture_output=True, **options)

    def healthy(self):
        with contextlib.suppress(OSError, http.client.HTTPException):
            return self.send("GET", "/api/healthz")[0].status == 200

    def _populate(self):
        self.api("POST", "orgs", {"username": OWNER})
        units = dict.fromkeys(("repo.code", "repo.issues", "repo.pulls"), "write")
        rights = {"units_map": units, "includes_all_repositories": True, "can_create_org_repo": True}
        team = self.api("POST", f"orgs/{OWNER}/teams", {"name": "writers", "permission": "write", **rights})
        for user in (BOT, FORMER_BOT, AUTHOR, REVIEWER):
            self.new_user(user)
            self.api("PUT", f"teams/{team['id']}/members/{user}")
        self.ids = dict(self.rows("SELECT name, id FROM user"))

    def new_user(self, name):
        """An account in no team."""
        if name in self.tokens:
            return
        account = {"username": name, "email": f"{name}@example.com", "password": PASSWORD}
        self.api("POST", "admin/users", {**account, "must_change_password": False})
        self.tokens[name] = self.new_token(name)

    def new_token(self, user, scopes=("all",)):
        basic = "Basic " + base64.b64encode(f"{user}:{PASSWORD}".encode()).decode()
        wanted = {"name": secrets.token_hex(8), "scopes": list(scopes)}
        return self._json("POST", f"/api/v1/users/{user}/tokens", wanted, {"Authorization": basic})["sha1"]

    def hand_over(self, folder):
        """Give Gitea the files that this process wrote."""
        if self._account:
            for parent, _, names in os.walk(folder):
                for name in (".", *names):
                    with contextlib.suppress(FileNotFoundError):
                        os.chown(f"{parent}/{name}", self._account.pw_uid, self._account.pw_gid)

    def git_dir(self, repo):
        return self.folder / "repositories" / f"{repo.lower()}.git"

    def send(self, method, target, body=None, headers=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)) as link:
            link.request(method, target, body, headers or {})
            reply = link.getresponse()
            return reply, reply.read()

    def _json(self, method, target, json, headers):
        content = None if json is None else jsonlib.dumps(json)
        for _ in range(100):  # A push can start a second check of a pull after the first has ended.
            reply, body = self.send(method, target, content, {"Content-Type": "application/json", **headers})
            if (reply.status, b"try again later" in body) != (405, True):
                break
            time.sleep(0.1)
        assert reply.status < 300, f"{method} {target} answered {reply.status}: {body[:500]}"
        return jsonlib.loads(body) if body else None

    def api(self, method, path, json=None, user=ADMIN):
        """The decoded answer to a call that must succeed. `path` follows `/api/v1/`."""
        target = "/api/v1/" + path.lstrip("/").removeprefix("api/v1/")
        return self._json(method, target, json, {"Authorization": f"token {self.tokens[user]}"})

    def form(self, user, target, fields):
        """Submit a form of the web pages, which alone can reply and resolve."""
        with self._signed_in(user):
            self._browse(user, "POST", target, {**fields, "_csrf": self._cookies[user]["_csrf"].value})

    def page(self, user, target):
        """The HTML that this user is shown."""
        with self._signed_in(user):
            return self._browse(user, "GET", target, {}).decode()

    @contextlib.contextmanager
    def _signed_in(self, user):
        with _BROWSING:  # A cookie jar is half filled while its user signs in.
            if user not in self._cookies:
                self._cookies[user] = SimpleCookie()
                self._browse(user, "POST", "/user/login", {"user_name": user, "password": PASSWORD})
                self._browse(user, "GET", "/user/settings/appearance", {})
            yield

    def resolve(self, user, repo, comment, resolved):
        fields = {
            "origin": "timeline",
            "action": "Resolve" if resolved else "UnResolve",
            "comment_id": comment,
        }
        self.form(user, f"/{repo}/issues/resolve_conversation", fields)

    def _browse(self, user, method, target, fields):
        jar = self._cookies[user]
        cookies = "; ".join(f"{name}={cookie.value}" for name, cookie in jar.items())
        headers = {"Content-Type": "application/x-www-form-urlencoded", "Cookie": cookies}
        reply, body = self.send(method, target, urlencode(fields), headers)
        assert reply.status < 400, f"{method} {target} answered {reply.status}: {body[:500]}"
        for cookie in reply.headers.get_all("Set-Cookie", ()):
            jar.load(cookie)
        return body

    def announce(self, repo, user, moves):
        """Report branches that were moved on disk, given as name: (old, new), as Gitea's own git hook does.

        A real push starts the Gitea program three times over to do this.
        """
        self.hand_over(self.git_dir(repo))
        update = {
            "RefFullNames": [f"refs/heads/{branch}" for branch in moves],
            "OldCommitIDs": [old or "0" * 40 for old, _ in moves.values()],
            "NewCommitIDs": [new for _, new in moves.values()],
            "UserID": self.ids[user],
            "UserName": user,
        }
        headers = {"X-Gitea-Internal-Auth": f"Bearer {self._internal_token}"}
        self._json("POST", f"/api/internal/hook/post-receive/{repo}", update, headers)

    def rows(self, query, *values):
        """Read Gitea's database, which is quicker than its API and independent of it."""
        address = f"file:{self.folder}/gitea.db?mode=ro"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=60)) as database:
            return database.execute(query, values).fetchall()

    def write(self, statement, *values):
        address = f"file:{self.folder}/gitea.db?mode=rw"
        with contextlib.closing(sqlite3.connect(address, uri=True, timeout=60)) as database, database:
            database.execute(statement, values)
