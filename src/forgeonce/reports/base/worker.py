"""The process that lints the base. It reads an `Order` from its input, and prints an `Outcome`.

It is two processes. The inner one moves into the temporary tree and runs the linters. The outer one waits
for the input to close, kills whatever still runs, and removes the tree.
"""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec

from forgeonce.errors import ForgeonceError
from forgeonce.git import Checkout, find_checkout
from forgeonce.model import Linter, Report
from forgeonce.reports.base import borrowing, lint_settings, surroundings
from forgeonce.reports.base.cache import Cache
from forgeonce.reports.base.order import Order, Outcome
from forgeonce.reports.base.repository import BaseRepository, Unavailable
from forgeonce.reports.reading import read_reports

_LEADS_TO_THE_CHECKOUT = ("DIR", "COMMON_DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "PREFIX")
"""Git sets these variables for a hook."""


def main() -> None:
    if not (line := sys.stdin.buffer.readline()):
        return
    order = msgspec.json.decode(line, type=Order)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    scratch = Path(tempfile.mkdtemp(prefix="forgeonce-base-")).resolve()
    tempfile.tempdir = str(scratch)
    for name in _LEADS_TO_THE_CHECKOUT:
        os.environ.pop(f"GIT_{name}", None)
    if not (inner := os.fork()):
        os.setpgid(0, 0)
        sys.stdout.buffer.write(msgspec.json.encode(_attempt(order, scratch)) + b"\n")
        sys.stdout.flush()
        os._exit(0)
    try:
        with suppress(OSError):
            os.setpgid(inner, inner)  # Both do this, since either may come first.
        os.close(sys.stdout.fileno())
        sys.stdin.buffer.read()
    finally:
        with suppress(OSError):
            os.killpg(inner, signal.SIGKILL)
        os.waitpid(inner, 0)
        _remove(scratch)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for parent, folders, _ in os.walk(folder):  # Go, for one, leaves folders that cannot be written to.
        for inner in (Path(parent, name) for name in folders):
            if not inner.is_symlink():
                inner.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def _attempt(order: Order, scratch: Path) -> Outcome:
    try:
        return _lint(order, scratch)
    except (Unavailable, ForgeonceError, OSError) as error:
        return Outcome(problem=str(error).encode(errors="replace").decode())


def _lint(order: Order, scratch: Path) -> Outcome:
    checkout = find_checkout(Path())
    assert checkout
    tree = scratch / "tree" / (checkout.root.name or "root")
    base = BaseRepository(checkout, tree, order.commit, order.remote)
    settings = lint_settings.edited(checkout, base, order.linters)
    cache = Cache(checkout, order, settings)
    known = {linter: cache.get(linter) for linter in order.linters}
    if missing := [linter for linter, report in known.items() if report is None]:
        base.check_out()
        lint_settings.apply(settings, tree)
        move = surroundings.Move(checkout.root, tree)
        borrowing.borrow(checkout, move, everything=bool(order.request))
        known |= zip(missing, _run(missing, move, scratch), strict=True)
    reports = [report for linter in order.linters if (report := known[linter])]
    for linter, report in known.items():
        if report and linter in missing:
            cache.put(linter, report)
    on_base = {finding.path for report in reports for finding in report.findings if finding.path}
    before, after = _differing(checkout, base, on_base, order.reported)
    tracked = set(checkout.tracked())
    ours = {*tracked, *(() if order.request else checkout.untracked())}
    lacking = (on_base & ours) - base.entries.keys() - settings.keys()
    lacking = {path for path in lacking if not borrowing.is_in_packages(checkout.root, path)}
    untracked = sorted(set(order.reported) - tracked - on_base)
    installed = [path for path in untracked if borrowing.is_in_packages(checkout.root, path)]
    return Outcome(
        installed=installed,
        reports=reports,
        before=before,
        after=after,
        lacking=sorted(lacking),
        settings=list(settings),
    )


def _run(linters: Sequence[Linter], move: surroundings.Move, scratch: Path) -> list[Report]:
    def run(linter: Linter) -> Report:
        return read_reports(linters=[linter], keep_going=True)[0]

    moved = [surroundings.moved_linter(linter, move, scratch) for linter in linters]
    surroundings.enter(move, linters, scratch)
    with ThreadPoolExecutor(len(moved)) as pool:
        return list(pool.map(run, moved))


def _differing(
    checkout: Checkout, base: BaseRepository, on_base: Collection[str], on_head: Iterable[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The two sides' texts of those of these files that differ."""
    paths = [path for path in {*on_base, *on_head} if not path.startswith(("/", "../"))]
    committed, before, after = base.files(paths), dict[str, str](), dict[str, str]()
    for path in paths:
        file, old = checkout.root / path, committed.get(path)
        if (old is None and path in on_base) or os.path.islink(file):  # noqa: PTH114
            continue  # It was borrowed from the checkout, or its text is another file's.
        new = file.read_bytes() if os.path.isfile(file) else None  # noqa: PTH113
        if _text(old) != _text(new):
            before |= {} if old is None else {path: _text(old) or ""}
            after |= {} if new is None else {path: _text(new) or ""}
    return before, after


def _text(content: bytes | None) -> str | None:
    return None if content is None else content.decode(errors="replace").replace("\r\n", "\n")
