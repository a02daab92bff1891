"""One `git push`, which creates a branch only if it is absent, sorted into the transport's outcomes.

Also whether anybody else has pushed since.
"""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from forgeonce.errors import UnverifiedError
from forgeonce.repo import bare_git as git
from forgeonce.transport.outcomes import Cause, Limits, Outcome, Reply, Write

_PORCELAIN = re.compile(rb"^(?P<flag>[*=!])\t\S+\t(?P<summary>.*)$", re.M)
_POST_FAILED = re.compile(rb"^error: RPC failed; (?:HTTP (?P<status>[0-9]{3}))?", re.M)
# git words these so only while it lists the remote's branches, or when it is asked for a password.
_NO_ACCESS = re.compile(
    rb"^fatal: (?:(?P<login>Authentication failed|could not read Username)|repository '.*' not found"
    rb"|unable to access '.*?'(?:: The requested URL returned error: (?P<status>[0-9]{3}))?)",
    re.M,
)
# For git's verdict alone. The rest of its output relays a hook, which may say anything.
_BRANCH_TAKEN = re.compile(rb"stale info|already exists|failed to (?:update|lock)|cannot lock ref")
# These open branches within a minute of the first push, if the template configures them.
_UPDATE_BOT = re.compile(rb"\trefs/heads/(?:dependabot|renovate)/")
_pushes = ThreadPoolExecutor(8)  # Apart from the loop's own pool, where slow pushes would starve the ledger.


async def push_commit(
    git_dir: Path, commit: str, url: str, branch: str, login: git.Login, limits: Limits
) -> Write[object]:
    if not git_dir.is_dir():
        return Write(Outcome.REJECTED, f"The compiled commit is gone from {git_dir}.")
    env, ref = git.network_environment(git_dir, login, limits), f"refs/heads/{branch}"
    args = ("push", "--porcelain", f"--force-with-lease={ref}:", "--", url, f"{commit}:{ref}")
    done = await asyncio.wrap_future(_pushes.submit(git.run, env, *args, timeout=limits.run))
    outcome, status = _sort(done.stdout, done.stderr)
    verdict = _PORCELAIN.search(done.stdout)
    summary = verdict["summary"] + b" " if verdict else b""
    said = git.complaint(summary + done.stderr, login)
    reply = Reply(status, {}, b"", "git push") if status else None
    write: Write[object] = Write(outcome, f"git push: {said}.", reply)
    return write.because(Cause.NAME_TAKEN if _BRANCH_TAKEN.search(summary) else None)


async def has_other_refs(url: str, branch: str, commit: str, login: git.Login, limits: Limits) -> bool:
    """Whether the repository holds anything but the branch at that commit, in any branch or tag."""

    def listing() -> bytes:
        with git.scratch() as git_dir:
            env = git.network_environment(git_dir, login, limits)
            done = git.run(env, "ls-remote", "--heads", "--tags", "--", url, timeout=limits.run)
        if done.returncode:
            raise UnverifiedError("forge_unavailable", f"git ls-remote: {git.complaint(done.stderr, login)}.")
        return done.stdout

    refs = (await asyncio.wrap_future(_pushes.submit(listing))).splitlines()
    return [ref for ref in refs if not _UPDATE_BOT.search(ref)] != [f"{commit}\trefs/heads/{branch}".encode()]


def _sort(output: bytes, errors: bytes) -> tuple[Outcome, int | None]:
    """The outcome, and any HTTP status that git names. Whatever is not recognised is unknown."""
    if failed := _POST_FAILED.search(errors):
        status = int(failed["status"] or 0)
        if status == 429:
            return Outcome.THROTTLED, status
        return Outcome.REJECTED if 300 <= status < 500 and status != 408 else Outcome.UNKNOWN, status
    if verdict := _PORCELAIN.search(output):
        if verdict["flag"] != b"!":
            return Outcome.APPLIED, None
        definite = verdict["summary"].startswith((b"[rejected]", b"[remote rejected]"))
        return Outcome.REJECTED if definite else Outcome.UNKNOWN, None
    if refused := _NO_ACCESS.search(errors):
        return Outcome.NOT_SENT, 401 if refused["login"] else int(refused["status"] or 0)
    return Outcome.UNKNOWN, None
