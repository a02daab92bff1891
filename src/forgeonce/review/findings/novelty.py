"""Which findings a change introduces, by comparison with what the base had. Pure."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct

from forgeonce.matching import Version, introduced
from forgeonce.model import Finding, Report
from forgeonce.review.findings.line_breaks import git_numbers, renumbered
from forgeonce.review.findings.selection import Novelty
from forgeonce.review.findings.syntax_errors import is_build_error, is_syntax_error

_ASKS_FOR_CHANGES = re.compile(r"\bgit\b[^;|&]* (?:diff|status|show|log)\b")


class Baseline(Struct, frozen=True):
    """What one source found on the base."""

    findings: Sequence[Finding] = ()
    before: Mapping[str, str] = {}
    """The base's text of each file that differs, and has a finding on either side."""
    after: Mapping[str, str] = {}
    unknown: Collection[str] = ()
    """Files of which it says nothing."""


class Unusable(Struct, frozen=True):
    """Why a source has no baseline."""

    reason: str
    """Goes on from "because", and is published. So it holds nothing that differs from run to run."""
    detail: str = ""
    """For the job's log."""


def why_unusable(base: Report, head: Report) -> Unusable | None:
    """Why the base's report cannot be taken for all that the base had."""
    if failure := next((run.failure for run in base.runs if run.failure), None):
        return Unusable("it did not complete on the base", failure.detail)
    tools = [{run.tool.casefold() for run in side.runs if run.tool} for side in (base, head)]
    if all(tools) and tools[0] != tools[1]:
        return Unusable("its baseline is from another tool")
    # A list of changed files is another list on the base.
    is_partial = any(_ASKS_FOR_CHANGES.search(linter.command) for linter in head.linters)
    for doubt in (run.doubt for run in base.runs if run.doubt):
        if is_partial or not base.findings or doubt not in {run.doubt for run in head.runs}:
            return Unusable(f"on the base it {doubt}")
    only_syntax_errors = base.findings and all(map(is_syntax_error, base.findings))
    if only_syntax_errors and not _unparsed_paths(base.findings) <= _unparsed_paths(head.findings):
        return Unusable("it met a syntax error on the base, and reported nothing else")
    if any(map(is_build_error, base.findings)) and not any(map(is_build_error, head.findings)):
        return Unusable("it could not compile the base")
    return None


def _unparsed_paths(findings: Iterable[Finding]) -> set[str | None]:
    return {finding.path for finding in findings if is_syntax_error(finding)}


def compare(findings: Iterable[Finding], baselines: Mapping[str, Baseline | Unusable]) -> Novelty:
    """`findings` have the line numbers of the text that was linted."""
    by_source: dict[str, list[Finding]] = {source: [] for source in baselines}
    for finding in findings:
        if finding.source in by_source:
            by_source[finding.source].append(finding)
    novelty = Novelty()
    for source, base in baselines.items():
        if isinstance(base, Unusable):
            novelty.notices.append(f"Only findings on added lines count for {source}, because {base.reason}.")
            continue
        # A tool may have checked nothing more in a file that did not parse, and has been mended since.
        unknown = {*base.unknown, *(_unparsed_paths(base.findings) & base.before.keys())}
        before = _numbered_as_git_does([f for f in base.findings if f.path not in unknown], base.before)
        after = [finding for finding in by_source[source] if finding.path not in unknown]
        new = introduced(Version(before, base.before), Version(after, base.after))
        novelty.is_new |= dict.fromkeys(after, False) | dict.fromkeys(new, True)
    return novelty


def _numbered_as_git_does(findings: list[Finding], texts: Mapping[str, str]) -> list[Finding]:
    odd = (path for path, text in texts.items() if re.search("[\r\u2028\u2029]", text))
    lines = {path: dict(enumerate(texts[path].split("\n"), 1)) for path in odd}
    numbers = {path: git_numbers(path, lines[path]) for path in lines}
    return [renumbered(f, numbers[f.path], lines[f.path], ()) if f.path in lines else f for f in findings]
