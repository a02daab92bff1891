"""Ties the reports' paths and lines to the head.

The linters may have run on a merge commit, or count lines otherwise than git does. A finding that cannot be
tied to a line of the head still counts.
"""

from collections.abc import Collection, Sequence
from pathlib import PurePath

from msgspec.structs import replace

from forgeonce.model import Finding, Report
from forgeonce.review.findings.coverage import Tree, is_adrift, prove
from forgeonce.review.findings.line_breaks import git_numbers, renumbered
from forgeonce.review.findings.line_mapping import line_map, moved
from forgeonce.review.findings.selection import Placement, Sighting
from forgeonce.tasks import together


async def place_reports(
    reports: Sequence[Report],
    tree: Tree,
    threaded: Collection[str],
    *,
    whole: bool,
    compared: Collection[str] = (),
) -> Placement:
    """`threaded` are the files that have open threads.

    Unchanged files count too with `whole`, and for the sources that are `compared` with the base.
    """
    watched = {*tree.changes.at_head, *threaded}
    whole = whole or not tree.changes.all_listed
    modified = (
        tree.checkout.modified() if tree.checkout and tree.is_checked_out and (whole or compared) else []
    )

    def off_the_diff(report: Report) -> list[str]:
        if whole or report.source not in compared:
            return modified if whole else []
        # A lock file that an install has rewritten says nothing about a linter of code.
        seen = {finding.path for finding in report.findings if finding.path} or tree.changes.at_head
        kinds = {PurePath(path).suffix for path in seen}
        return [path for path in modified if PurePath(path).suffix in kinds]

    proofs = await together(prove(tree, report, {*watched, *off_the_diff(report)}) for report in reports)

    placeable: list[Finding] = []
    adrift: list[Finding] = []
    for report, proof in zip(reports, proofs, strict=True):
        for finding in report.findings:
            (adrift if is_adrift(finding, proof) else placeable).append(finding)

    findings = await _numbered_as_git_does(tree, placeable)
    placement = Placement(tree.commit, [Sighting(finding, finding) for finding in findings], adrift, proofs)
    return placement if tree.commit == tree.head else await _trace(tree, placement, threaded)


async def _numbered_as_git_does(tree: Tree, findings: list[Finding]) -> list[Finding]:
    """Without a checkout, a file is fetched only if a finding may have been pushed off an added line."""
    files = tree.changes.files
    in_text = [f for f in findings if f.line and f.path in files and files[f.path].is_text]
    if not tree.is_checked_out:
        in_text = [f for f in in_text if files[f.path or ""].may_be_miscounted(f.line or 0)]
    texts = await tree.lines({f.path for f in in_text if f.path})
    numbers = {path: found for path, lines in texts.items() if (found := git_numbers(path, lines))}
    return [
        renumbered(f, numbers[f.path], texts[f.path], files[f.path].added) if f.path in numbers else f
        for f in findings
    ]


async def _trace(tree: Tree, merged: Placement, threaded: Collection[str]) -> Placement:
    """From the lines of a merge commit back to the head's.

    A changed file is lost if the target branch has renamed or reshuffled it. A finding that maps to no line
    of the head, and yet may be on an added one, goes adrift.
    """
    findings = [sighting.reported for sighting in merged.sightings]
    files, local = tree.changes.files, tree.is_checked_out
    maps = await _line_maps(tree, files.keys() & {f.path for f in findings if f.line})
    watched = [path for path, file in files.items() if file.is_text and (local or path in threaded)]
    lost = {path for path, lines in (await tree.lines(watched)).items() if not lines}

    # An added line that maps to nothing is known by its text: in its own file, or in any if that is lost.
    moved_away = {text for path in lost for text in files[path].added.values()}
    unmapped = {
        path: {files[path].added[line] for line in files[path].added.keys() - numbers.values()}
        for path, numbers in maps.items()
    }

    def is_suspect(sighting: Sighting) -> bool:
        elsewhere = bool(lost) and local and sighting.reported.path not in files
        return sighting.on_head is None or elsewhere

    sightings = [Sighting(f, moved(f, maps[f.path]) if f.path in maps else f) for f in findings]
    texts = await tree.lines({s.reported.path for s in sightings if s.reported.path and is_suspect(s)})
    traced, adrift = [], list(merged.adrift)
    for sighting in sightings:
        path, line = sighting.reported.path or "", sighting.reported.line or 0
        if is_suspect(sighting) and texts.get(path, {}).get(line) in unmapped.get(path, moved_away):
            adrift.append(sighting.reported)
            lost.update(files.keys() & {path})
        else:
            traced.append(sighting)
    return Placement(tree.commit, traced, adrift, [replace(proof, untraced=lost) for proof in merged.proofs])


async def _line_maps(tree: Tree, paths: Collection[str]) -> dict[str, dict[int, int]]:
    files, linted = tree.changes.files, await tree.lines(paths)
    # Where the diff's lines stand at their own numbers, the target branch has moved nothing that matters.
    shifted = [p for p, lines in linted.items() if lines and not files[p].lines.items() <= lines.items()]
    head = await tree.files.lines(tree.head, shifted)
    return {path: line_map(linted[path], head[path]) for path in shifted}
