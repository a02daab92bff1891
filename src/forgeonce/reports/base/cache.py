"""Keeps the base's reports between runs.

A stale or forged entry would hide a new finding. So an entry serves one merge request and one set of
installed tools for a day, is of a completed run, and is signed with a key that linters are not given.
"""

import hashlib
import hmac
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from forgeonce import __version__
from forgeonce.git import Checkout, rows_in
from forgeonce.model import Linter, Report
from forgeonce.reports.base import surroundings
from forgeonce.reports.base.order import Order

_LIFETIME = 24 * 3600
"""For tools whose version cannot be seen from here, as in a container's `latest` image."""
_SUFFIX = ".baseline"
_INSTALLED = (
    "node_modules/.package-lock.json",
    "node_modules/.pnpm/lock.yaml",
    "node_modules/.yarn-integrity",
)
_PINS = ("*.lock", "*-lock.json", "*-lock.yaml", "*.tool-versions", "*.python-version")


class Linted(msgspec.Struct, frozen=True):
    """What one linter made of the base."""

    report: Report
    rewritten: dict[str, str]
    """The text of each reported file that was left other than it was committed, as by `--fix`."""


class Cache:
    """The entries for one order. A folder that is missing, full or damaged only costs time."""

    def __init__(self, checkout: Checkout, order: Order, settings: Mapping[str, bytes | None]) -> None:
        self._seal = order.seal.encode()
        self._folder = _folder()
        # A folder with tracked files is not used, since a merge request could commit entries of its own.
        self._is_usable = not checkout.run("ls-files", "--", f":(literal){self._folder}")
        here = Path.cwd().relative_to(checkout.root)
        shared = [
            __version__,
            order.request,
            order.commit,
            here,
            settings,
            list(_signs_of_tools(checkout, order)),
        ]
        self._keys = {
            linter: hashlib.sha256(
                ascii([shared, linter, list(_named_inputs(linter, checkout))]).encode()
            ).hexdigest()
            for linter in order.linters
        }

    def get(self, linter: Linter) -> Linted | None:
        with suppress(OSError, msgspec.DecodeError):
            file = self._folder / f"{self._keys[linter]}{_SUFFIX}"
            signature, _, body = file.read_bytes().partition(b"\n")
            if self._is_usable and hmac.compare_digest(signature, self._sign(linter, body)):
                made, linted = msgspec.json.decode(body, type=tuple[float, Linted])
                return linted if time.time() - made < _LIFETIME else None
        return None

    def put(self, linter: Linter, linted: Linted) -> None:
        report = msgspec.structs.replace(linted.report, linters=())  # A command may hold a secret.
        may_have_failed = any(run.failure or (run.doubt and not report.findings) for run in report.runs)
        if may_have_failed or not self._is_usable:
            return
        body = msgspec.json.encode((time.time(), Linted(report, linted.rewritten)))
        with suppress(OSError):
            if not self._folder.exists():
                self._folder.mkdir(0o700, parents=True)
                (self._folder / ".gitignore").write_text("*\n")
            with tempfile.NamedTemporaryFile(dir=self._folder, suffix=_SUFFIX, delete=False) as draft:
                draft.write(self._sign(linter, body) + b"\n" + body)
            Path(draft.name).replace(self._folder / f"{self._keys[linter]}{_SUFFIX}")
            for file in self._folder.glob(f"*{_SUFFIX}"):
                if time.time() - file.stat().st_mtime > _LIFETIME:
                    file.unlink()

    def _sign(self, linter: Linter, body: bytes) -> bytes:
        return hmac.digest(self._seal, self._keys[linter].encode() + body, "sha256").hex().encode()


def _folder() -> Path:
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "forgeonce")
    return Path(os.path.expanduser(os.environ.get("FORGEONCE_CACHE_DIR") or usual)).absolute()  # noqa: PTH111


def _signs_of_tools(checkout: Checkout, order: Order) -> Iterator[object]:
    """Values that change when a tool is installed or upgraded, and not from one such job to the next."""
    ignored = [checkout.root / name for name in checkout.untracked("--directory", "--ignored")]
    for folder in (*map(Path, os.get_exec_path()), *surroundings.package_folders(order.linters, ignored)):
        with suppress(OSError), os.scandir(folder) as entries:
            yield sorted((entry.name, entry.stat().st_size) for entry in entries if entry.is_file())
            yield sorted(path.name for path in folder.glob("*-info"))
    pins = rows_in(checkout.run("ls-files", "-z", "--", *_PINS))
    homes = sorted({checkout.root, *(path.parent for path in ignored if path.name == "node_modules")})
    yield from (_digest(checkout.root / name) for name in pins)
    yield from (_digest(home / name) for home in homes for name in _INSTALLED)


def _named_inputs(linter: Linter, checkout: Checkout) -> Iterator[object]:
    """The variables, programs and other files that a command names, and that the commit does not fix."""
    command, outputs = os.path.expandvars(linter.command), surroundings.outputs(linter)
    yield command
    yield sorted(item for item in os.environ.items() if item[0].startswith(f"{linter.source.upper()}_"))
    words = [word.strip("\"';()") for word in command.replace("=", " ").split()]
    files = {Path(folder, word).absolute() for word in words for folder in ("", *os.get_exec_path())}
    tracked = {checkout.root / name for name in checkout.tracked()}
    yield from filter(None, map(_digest, sorted(files - outputs - tracked)))


def _digest(file: Path) -> str | None:
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as content:
                return hashlib.file_digest(content, "sha256").hexdigest()
    return None
