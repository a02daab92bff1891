"""The process that lints the base. It reads an `Order` from its input, and prints a `BaseOutcome`.

It is two processes. The inner one moves into the temporary tree and runs the linters. The outer one waits
for the input to close, kills whatever still runs, and removes the tree.
"""

import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from forgeonce.errors import ForgeonceError
from forgeonce.git import Checkout, find_checkout, rows_in
from forgeonce.model import Linter, Report
from forgeonce.reports.base import borrowing, stand_ins, surroundings, texts
from forgeonce.reports.base.cache import Cache, Linted
from forgeonce.reports.base.edited_settings import edited_settings
from forgeonce.reports.base.order import BaseOutcome, Order
from forgeonce.reports.base.repository import BaseRepository, Unavailable
from forgeonce.reports.reading import read_reports

_GIT_HOOK_VARIABLES = ("DIR", "COMMON_DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "PREFIX")
"""Git sets these for a hook, each with `GIT_` in front. They would lead a linter back to the checkout."""


def main() -> None:
    if not (line := sys.stdin.buffer.readline()):
        return
    order = msgspec.json.decode(line, type=Order)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    scratch = Path(tempfile.mkdtemp(prefix="forgeonce-base-")).resolve()
    tempfile.tempdir = str(scratch)
    for name in _GIT_HOOK_VARIABLES:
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


def _attempt(order: Order, scratch: Path) -> BaseOutcome:
    try:
        return _lint(order, scratch)
    except (Unavailable, ForgeonceError, OSError) as error:
        return BaseOutcome(problem=str(error).encode(errors="replace").decode())


def _lint(order: Order, scratch: Path) -> BaseOutcome:
    checkout = find_checkout(Path())
    assert checkout
    move = surroundings.Move(checkout.root, scratch / "tree" / (checkout.root.name or "root"))
    base = BaseRepository(checkout, move.tree, order.commit, order.remote)
    settings = edited_settings(checkout, base, order.linters)

    # Mend the commands that name files which the change has added.
    tracked = set(checkout.tracked())
    of_the_change = tracked if order.request else tracked | set(checkout.untracked())
    sides = _sides(checkout, base, of_the_change, settings)
    mended = [stand_ins.retarget(one.command, order.reported[one.source], sides) for one in order.linters]
    blanks = {path for one in mended for path in one.blanks}
    linters = [
        replace(linter, command=one.command) for linter, one in zip(order.linters, mended, strict=True)
    ]

    # Run those that the cache has no report of.
    cache = Cache(checkout, replace(order, linters=linters), settings)
    known = {linter: linted for linter in linters if (linted := cache.get(linter))}
    if missing := [linter for linter in dict.fromkeys(linters) if linter not in known]:
        base.check_out()
        base.overlay(settings | dict.fromkeys(blanks, b""))
        borrowing.borrow(checkout, move, everything=bool(order.request))
        for linter, report in zip(missing, _run(missing, order.written, move, scratch), strict=True):
            report = replace(report, findings=tuple(f for f in report.findings if f.path not in blanks))
            known[linter] = Linted(report, texts.rewritten(base, move.tree, _paths([report])))
            cache.put(linter, known[linter])

    # Add what the matcher needs to compare the two sides.
    reports = [known[linter].report for linter in linters]
    on_base, on_head = _paths(reports), {path for paths in order.reported.values() for path in paths}
    rewritten = {path: text for linted in known.values() for path, text in linted.rewritten.items()}
    before, after = texts.differing(base, checkout.root, on_base, on_head, rewritten)
    is_installed = partial(borrowing.is_in_packages, checkout.root)
    return BaseOutcome(
        reports=reports,
        before=before,
        after=after,
        lacking=sorted(path for path in on_base if path in sides.added and not is_installed(path)),
        installed=sorted(filter(is_installed, on_head - tracked - on_base)),
        settings=list(settings),
    )


def _sides(
    checkout: Checkout, base: BaseRepository, of_the_change: set[str], settings: Iterable[str]
) -> stand_ins.Sides:
    """`of_the_change` may have files that were deleted and are still in the index."""
    on_base = {*base.entries, *settings}
    kept = of_the_change - set(rows_in(checkout.run("ls-files", "-z", "--deleted")))
    return stand_ins.Sides(checkout.root, on_base, added=kept - on_base, deleted=base.entries.keys() - kept)


def _paths(reports: Iterable[Report]) -> set[str]:
    return {finding.path for report in reports for finding in report.findings if finding.path}


def _run(
    linters: Sequence[Linter], written: Sequence[str], move: surroundings.Move, scratch: Path
) -> list[Report]:
    def run(linter: Linter) -> Report:
        return read_reports(linters=[linter], keep_going=True)[0]

    moved = [surroundings.moved_linter(linter, written, move, scratch) for linter in linters]
    surroundings.enter(move, linters, scratch)
    with ThreadPoolExecutor(len(moved)) as pool:
        return list(pool.map(run, moved))
