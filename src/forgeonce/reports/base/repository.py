"""A throwaway git repository at the base. It reads the checkout's objects, and writes nothing there."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from forgeonce.git import Checkout, config_variables, rows_in
from forgeonce.reports.base.order import Remote
from forgeonce.text import one_line

_NO_SIDE_EFFECTS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
_FETCHING = {"http.lowSpeedLimit": "1", "http.lowSpeedTime": "60", "credential.interactive": "false"}


class Entry(NamedTuple):
    """A row of `git ls-tree`, less its path."""

    mode: str
    kind: str
    sha: str


class Unavailable(Exception):
    """The base's files cannot be had."""


class BaseRepository:
    """It is a real repository, so that a command such as `git ls-files | xargs lint` works in it."""

    def __init__(self, checkout: Checkout, tree: Path, commit: str, remote: Remote | None = None) -> None:
        self._checkout, self._tree, self._commit = checkout, tree, commit
        tree.mkdir(parents=True, exist_ok=True)
        self._git("init", "--quiet", "--template=", f"--object-format={_hash_name(commit)}")
        # A partial clone's objects have gaps, which a fetch would take for filled.
        is_partial = checkout.run("config", "--get-regexp", r"remote\..*\.promisor")
        self._copy_git_files("info/exclude", "info/attributes", "shallow")
        alternates = tree / ".git/objects/info/alternates"
        alternates.write_bytes(os.fsencode(checkout.git_path("objects")) + b"\n")
        try:  # This fails unless the checkout has every object of the commit.
            self._git("rev-list", "--objects", "--quiet", "--no-walk", commit)
        except Unavailable:
            if is_partial:
                alternates.unlink()
                (tree / ".git/shallow").unlink(missing_ok=True)
            self._fetch(remote)
        (tree / ".git/HEAD").write_text(f"{commit}\n")

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """The commit's files and submodules, by path."""
        rows = rows_in(self._git("ls-tree", "-rz", self._commit))
        return {row.partition("\t")[2]: Entry(*row.partition("\t")[0].split()) for row in rows}

    def files(self, paths: Sequence[str]) -> dict[str, bytes]:
        return Checkout(self._tree, self._commit).files(self._commit, paths)

    def check_out(self) -> None:
        """With the submodules that the checkout has too. Large files stay pointers, as linters skip them."""
        filters = rows_in(self._checkout.run("config", "-z", "--get-regexp", r"^filter\..*\.smudge$"))
        settings = dict(row.partition("\n")[::2] for row in filters)
        self._git("read-tree", "--reset", "-u", self._commit, settings=settings)
        for inner in self._checkout.submodules():
            path = inner.root.relative_to(self._checkout.root).as_posix()
            if (entry := self.entries.get(path)) and entry.kind == "commit":
                BaseRepository(inner, self._tree / path, entry.sha).check_out()

    def overlay(self, files: Mapping[str, bytes | None]) -> None:
        """Write these over the files that were checked out. Null deletes one."""
        for path, content in files.items():
            file = self._tree / path
            if file.parent.resolve() == file.parent and not file.is_dir():  # Never through a link.
                file.unlink(missing_ok=True)
                if content is not None:
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(content)

    def _copy_git_files(self, *names: str) -> None:
        for name in names:
            if (file := self._checkout.git_path(name)).is_file():
                (self._tree / ".git" / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(file, self._tree / ".git" / name)

    def _fetch(self, forge: Remote | None) -> None:
        """From the forge, or else from the clone's own origin, which is not given the token."""
        origin = os.fsdecode(self._checkout.run("config", "remote.origin.url")).strip()
        causes = []
        for remote in filter(None, (forge, Remote(origin) if origin else None)):
            try:
                args = ("--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules", "base", self._commit)
                self._git("fetch", *args, settings=self._settings_to_reach(remote))
                return
            except Unavailable as error:
                causes.append(f" {error}")
        raise Unavailable(f"Commit {self._commit[:12]} is not here, and cannot be fetched.{''.join(causes)}")

    def _settings_to_reach(self, remote: Remote) -> dict[str, str]:
        settings = {**_FETCHING, "remote.base.url": remote.url}
        if remote.authorization:
            from forgeonce.transport import tls

            settings["http.followRedirects"] = "false"
            settings["credential.helper"] = ""
            settings[f"http.{remote.url}.extraHeader"] = f"Authorization: {remote.authorization}"
            if authorities := tls.named_authorities(os.environ):
                bundle = self._tree / ".git/authorities.pem"
                bundle.write_bytes(tls.joined_bundle(authorities))
                settings["http.sslCAInfo"] = str(bundle)
        return settings

    def _git(self, *args: str, settings: Mapping[str, str] | None = None) -> bytes:
        env = _environment(settings or {})
        done = subprocess.run(
            ["git", *args], cwd=self._tree, env=env, stdin=subprocess.DEVNULL, capture_output=True
        )
        if done.returncode:
            raise Unavailable(f"git {args[0]} said: {one_line(done.stderr.decode(errors='replace')[:300])}")
        return done.stdout


def _environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Our settings come after any that the job has given git in the same way."""
    env = dict(os.environ) | {"GIT_TERMINAL_PROMPT": "0", "GIT_LFS_SKIP_SMUDGE": "1"}
    return env | config_variables(
        {**_NO_SIDE_EFFECTS, **settings}, first=int(env.get("GIT_CONFIG_COUNT") or 0)
    )


def _hash_name(commit: str) -> str:
    return "sha256" if len(commit) == 64 else "sha1"
