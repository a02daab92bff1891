"""What the work tree introduces, found with git alone."""

import stat
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.diff import FileDiff, parse_diff
from forgeonce.errors import InputError
from forgeonce.forges.records import Diff
from forgeonce.git import Checkout, find_checkout
from forgeonce.model import Finding, Linter, Report, crash_error
from forgeonce.policy.policies import POLICY_PATH, paths_of
from forgeonce.reports.base.order import started
from forgeonce.reports.reading import linters_in, read_reports
from forgeonce.review.exports import Outputs, exporting
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.findings.muting import apply_settings
from forgeonce.review.findings.novelty import Unusable, compare
from forgeonce.review.findings.selection import Placement, Selection, Sighting, can_be_rerun, select
from forgeonce.review.gathering.linted_base import baselines_in, order_for

if TYPE_CHECKING:
    from forgeonce.config.sources import Sources
    from forgeonce.review.exports.collecting import Export

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")


class Checked(Struct, frozen=True, kw_only=True):
    """The outcome of `check`."""

    findings: tuple[Finding, ...]
    """The new ones, in the order of their files and lines."""
    old: int
    """How many others the base is known to have too."""
    ref: str
    """The branch that the work tree was compared with."""
    base: str
    """The commit that the two have in common."""
    root: Path
    warnings: tuple[str, ...] = ()
    failure: InputError | None = None
    """With `keep_going`: the error for the linters that did not complete."""


def check(
    commands: Sequence[str] = (),
    *,
    linters: Sequence[Linter] = (),
    base: str | None = None,
    format: str | None = None,
    patterns: Sequence[str] = (),
    root: str | Path | None = None,
    policy_from: str | Path | None = None,
    hook: bool = False,
    outputs: Outputs | None = None,
    keep_going: bool = False,
) -> Checked:
    """Run linters here and on the merge base with `base`, which is the default branch unless it is given.

    With no `commands` or `linters`, they are those of the work tree's `.forgeonce.yaml`, under the
    organisation's file at `policy_from`. For a commit `hook`, untracked files do not count, and HEAD stands
    in for a default branch that cannot be found. The other arguments are those of `read_reports`.

    Raises InputError if there is nothing to compare with.
    """
    if isinstance(commands, str):
        raise InputError("usage", "`commands` is a list, as in ['ruff=ruff check'].")
    with exporting(outputs or {}) as export:
        named = [*linters, *linters_in(commands, format, patterns, root)]
        return _check(named, base, policy_from, export, hook=hook, keep_going=keep_going)


def _check(
    linters: Sequence[Linter],
    base: str | None,
    policy_from: str | Path | None,
    export: "Export | None",
    *,
    hook: bool,
    keep_going: bool,
) -> Checked:
    checkout = _checkout(may_be_empty=hook)
    sources = _sources(checkout, policy_from)
    if not (linters or (sources and sources.commands(None))):
        raise InputError(
            "usage",
            f"Name the linters to run, as in --exec 'ruff=ruff check', or in {POLICY_PATH}, which "
            "`forgeonce init` writes.",
        )
    if not checkout.head:
        if export:
            export.lacks("No linter was run, since there is no commit yet.")
        return Checked(findings=(), old=0, ref="HEAD", base="", root=checkout.root)
    ref = _default_branch(checkout, or_head=hook) if base is None else base
    commit = _merge_base(checkout, ref)
    untracked = set(checkout.untracked())
    diff = cache(lambda: _diff(checkout, commit, () if hook else sorted(untracked)))

    if sources:
        from forgeonce.config.linter_commands import as_configured, linters_for

        # A file of findings must have every linter's, so then none is skipped for its `paths`.
        paths = None if export else paths_of(diff().files)
        linters = [as_configured(linter, sources, checkout.root) for linter in linters] or linters_for(
            sources.commands(paths), sources, checkout.root
        )
    began = time.time_ns()
    reports = read_reports(linters=linters, keep_going=keep_going)
    # An untracked file that a command names is most likely its report, left by an earlier run.
    unnamed = [path for path in untracked if not any(path in linter.command for linter in linters)]
    edits = _edits_since(began, checkout, unnamed)
    if export:
        export.take_reports(reports, sources)
    with_findings = [report for report in reports if report.findings]
    selection, warnings = _select_new(with_findings, commit, diff()) if with_findings else (Selection(), [])
    selection = apply_settings(selection, sources) if sources else selection
    new = [finding for finding in selection.counted if not (hook and finding.path in untracked)]
    warnings += edits
    warnings += sources.warnings() if sources else ()
    warnings += [warning for report in reports for warning in report.warnings]
    warnings += [f"{report.source} {run.doubt}." for report in reports for run in report.runs if run.doubt]
    return Checked(
        findings=tuple(sorted(new, key=lambda f: (f.path or "", f.line or 0, f.column or 0))),
        old=len(set(selection.aside) - set(selection.listed)),
        ref=ref,
        base=commit,
        root=checkout.root,
        warnings=tuple(warnings),
        failure=crash_error(reports),
    )


def _edits_since(began: int, checkout: Checkout, untracked: Collection[str]) -> list[str]:
    """A warning if the user's files were written to, as by a linter that is set to fix them."""
    now, edited = time.time_ns(), []
    for path in sorted({*checkout.modified(), *untracked}):
        with suppress(OSError):
            status = (checkout.root / path).lstat()
            if stat.S_ISREG(status.st_mode) and began < status.st_mtime_ns <= now:
                edited.append(path)
    if not edited:
        return []
    others = f" and {len(edited) - 1} more" if edited[1:] else ""
    return [
        f"{edited[0]}{others} changed while the linters ran. A linter does not report what it fixes, so turn "
        "fixing off, as with Ruff's --no-fix."
    ]


def _sources(checkout: Checkout, policy_from: str | Path | None) -> "Sources | None":
    if policy_from is None and not (checkout.root / POLICY_PATH).exists():
        return None
    from forgeonce.config.local_files import sources_in

    return sources_in(checkout.root, policy_from)


def _select_new(reports: Sequence[Report], commit: str, diff: Diff) -> tuple[Selection, list[str]]:
    """The findings that count, by the review's own rules, and warnings."""
    rerun = list(filter(can_be_rerun, reports))
    with started(order_for(rerun, commit)) as worker:
        baselines = baselines_in(worker.outcome(), rerun)
    for report in reports:
        baselines.setdefault(report.source, Unusable("its command runs no linter"))
    findings = [finding for report in reports for finding in report.findings]
    novelty = compare(findings, baselines)
    placement = Placement("", [Sighting(finding, finding) for finding in findings], novelty=novelty)
    details = [base.detail for base in baselines.values() if isinstance(base, Unusable) and base.detail]
    warnings = [*novelty.notices, *(f"On the base: {detail}" for detail in dict.fromkeys(details))]
    selection = select(placement, Changes(diff), "new")
    # What is left out only for being on no added line is not known to be old.
    old = [finding for finding in selection.aside if novelty.is_new.get(finding) is False]
    return replace(selection, aside=old), warnings


def _diff(checkout: Checkout, commit: str, untracked: Sequence[str]) -> Diff:
    # Unlike `git diff`, this obeys none of the user's settings, and never refreshes the index.
    patch = checkout.run("diff-index", "--patch", "--find-renames", commit, "--")
    added = (FileDiff(None, path, ()) for path in untracked)
    return Diff((*parse_diff(patch.decode(errors="replace")), *added))


def _checkout(*, may_be_empty: bool) -> Checkout:
    checkout = find_checkout(Path())
    if checkout is None:
        raise InputError(
            "no_base", "This folder is not in a git repository, so it has no base to compare with."
        )
    if checkout.problem:
        raise InputError("no_base", f"The base cannot be read: {checkout.problem}")
    if not (checkout.head or may_be_empty):
        raise InputError(
            "no_base",
            "This branch has no commit to compare with yet. `forgeonce findings` lists every finding.",
        )
    return checkout


def _default_branch(checkout: Checkout, *, or_head: bool) -> str:
    """A remote's comes first, so that commits on the local one count until they are pushed."""
    remotes = checkout.run("remote").decode(errors="replace").split()
    remotes.sort(key=lambda name: (name != "upstream", name != "origin"))
    usual = [*_USUAL_BRANCHES, *checkout.run("config", "init.defaultBranch").decode(errors="replace").split()]
    names = [f"refs/remotes/{remote}/{name}" for remote in remotes for name in ("HEAD", *usual)]
    for name in (*names, *(f"refs/heads/{name}" for name in usual)):
        if found := checkout.run("rev-parse", "--verify", "--quiet", "--abbrev-ref", name).strip():
            return found.decode(errors="replace")
    if or_head:
        return "HEAD"
    raise InputError(
        "no_base",
        "No default branch was found. Name it with --base, or record it with `git remote set-head origin "
        "--auto`. For uncommitted changes alone, use --base HEAD.",
    )


def _merge_base(checkout: Checkout, ref: str) -> str:
    if not (tip := checkout.commit(ref)):
        raise InputError("no_base", f"--base {ref!r} names no commit in this clone. Fetch it first.")
    # In the middle of a merge, the work tree holds the other side's commits too.
    if base := checkout.merge_base(tip, "HEAD", *filter(None, [checkout.commit("MERGE_HEAD")])):
        return base
    advice = " This clone is shallow: run `git fetch --unshallow`." if checkout.is_shallow() else ""
    raise InputError("no_base", f"HEAD and {ref} have no commit in common.{advice}")
