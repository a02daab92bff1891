"""What to lint on the base, what came of it, and the process that does it."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from forgeonce.forges.tokens import without_credentials
from forgeonce.model import Linter, Report

_START = "import sys; sys.path[:] = sys.argv[1:]; from forgeonce.reports.base.worker import main; main()"


class Remote(Struct, frozen=True):
    """Where a commit can be fetched."""

    url: str
    authorization: str | None = None
    """A header's value. It goes to this URL alone."""

    def __repr__(self) -> str:
        return "Remote()"


class Order(Struct, frozen=True, kw_only=True):
    """What to lint, and at which commit. It names no checkout, since the worker starts in the same folder."""

    commit: str
    linters: list[Linter]
    reported: dict[str, list[str]]
    """By source, the files that have findings in the checkout."""
    written: list[str] = []
    """The files that the linters changed in their run on the checkout."""
    remote: Remote | None = None
    request: str = ""
    """The merge request's URL. Without one, untracked files are a part of the change."""
    seal: str = ""
    """The key that the cache's entries are signed with."""


class BaseOutcome(Struct, frozen=True, kw_only=True):
    """The worker's answer to an `Order`."""

    problem: str | None = None
    """Why nothing could be linted."""
    reports: list[Report] = []
    """One for each linter, in order."""
    before: dict[str, str] = {}
    """The base's text of the files that differ from the checkout's, and have a finding on either side."""
    after: dict[str, str] = {}
    """The checkout's text of those files."""
    lacking: list[str] = []
    """The reported files that the change has added. A linter that names one has not looked at the base."""
    installed: list[str] = []
    """Reported files of installed packages that the base has only behind a link, which few linters follow."""
    settings: list[str] = []
    """The files that were taken from the checkout. What was found in them is not the base's."""


class Worker:
    """A process that lints the base. It cleans up and ends when its input closes, even if we are killed."""

    def __init__(self, order: Order) -> None:
        self._order = msgspec.json.encode(order) + b"\n"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *sys.path],
            env=without_credentials(os.environ),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )

    def outcome(self) -> BaseOutcome:
        """Waits for it. Another thread may `stop` it meanwhile."""
        assert self._process.stdin and self._process.stdout
        with self._process.stdout, suppress(OSError, ValueError, msgspec.DecodeError):
            self._process.stdin.write(self._order)
            self._process.stdin.flush()
            return msgspec.json.decode(self._process.stdout.readline(), type=BaseOutcome)
        return BaseOutcome(problem="The process that lints it ended early.")

    def stop(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._process.wait()


@contextmanager
def started(order: Order) -> Iterator[Worker]:
    worker = Worker(order)
    try:
        yield worker
    finally:
        worker.stop()
