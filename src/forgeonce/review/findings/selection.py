"""Which findings count, and which of those can have a thread. Pure."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from forgeonce.model import Filter, Finding, Report
from forgeonce.review.findings.changed_lines import Changes, Reach
from forgeonce.review.findings.evidence import Proof
from forgeonce.review.findings.syntax_errors import is_build_error, is_compiler_error, is_syntax_error


class Sighting(Struct, frozen=True, gc=False):
    """One finding, in the commit that was linted and in the head."""

    reported: Finding
    """With the line number that it has in the commit that was linted."""
    on_head: Finding | None
    """With the head's line number. Null if its line is the target branch's alone."""


class Novelty(Struct):
    """What a comparison with the base has shown."""

    is_new: dict[Finding, bool] = {}
    """By the finding as it was reported. One that could not be compared is not here."""
    notices: list[str] = []


class Placement(Struct, frozen=True):
    """The reports' findings as far as they can be tied to the head, and what each source has proved."""

    linted: str
    """The commit whose line numbers the reports use."""
    sightings: Sequence[Sighting]
    adrift: Sequence[Finding] = ()
    """Their lines may not be the head's, so nothing shows that they lie outside the change."""
    proofs: Sequence[Proof] = ()
    novelty: Novelty = field(default_factory=Novelty)


class Selection(Struct):
    """The reports' findings, sorted by what `--filter` and the diff allow."""

    linted: str = ""
    inline: list[Finding] = []
    """They can have a thread, and have the head's line numbers. A new one may be off the diff."""
    listed: list[Finding] = []
    """They count, but have no place in the diff."""
    filtered: int = 0
    """How many do not count."""
    aside: list[Finding] = []
    """Those outside the filter or the diff, with the line numbers that they were reported at."""
    proofs: list[Proof] = []
    syntax_rules: set[str | None] = set()
    """The rules under which syntax errors were reported. They ran even in a file that did not parse."""
    notices: list[str] = []
    """Sentences for the summary, on the sources whose findings could not be compared with the base's."""
    muted: list[Finding] = []
    """Those that the configuration has dropped. They are in no other list."""

    @property
    def counted(self) -> list[Finding]:
        return self.inline + self.listed


def can_be_rerun(report: Report) -> bool:
    """Whether all of it came from commands."""
    return len(report.linters) == len(report.runs)


def wants_new(report: Report, filter: Filter | None) -> bool:
    """Whether to compare it with the base: on request, and by default wherever that can be done."""
    return filter == "new" or (filter is None and (report.baseline is not None or can_be_rerun(report)))


def select(placement: Placement, changes: Changes, filter: Filter | None) -> Selection:
    """A finding that was compared with the base counts if it is new. For any other, the diff decides."""
    selection = Selection(placement.linted, notices=placement.novelty.notices)
    farthest = Reach[filter.upper()] if filter and filter != "new" else Reach.ADDED
    compared = placement.novelty.is_new
    unparsed = defaultdict(set)
    for sighting in placement.sightings:
        reported, on_head = sighting.reported, sighting.on_head
        file = changes.files.get(reported.path or "")
        if file and on_head and on_head.edits:
            on_head = file.onto_the_change(on_head)
        is_new = compared.get(reported)  # Null if it was not compared.

        # First, how far from the change it is taken to be.
        reach = file.reach(on_head.line) if file and on_head else Reach.ALL
        if reported.path and (file or is_new) and is_syntax_error(reported):
            unparsed[reported.source].add(reported.path)
            selection.syntax_rules.add(reported.rule)
            reach = Reach.ADDED  # A parser stops wherever it notices, which may be far from the change.
        elif is_new is False:
            selection.aside.append(reported)
            selection.filtered += 1
            continue
        elif is_new:
            reach = Reach.ADDED if reported.path and not _is_hidden(reported, changes) else Reach.ALL
        elif file and on_head and is_compiler_error(on_head) and file.follows_a_change(on_head.line):
            reach = Reach.ADDED  # In whatever words, that is where a parser meets what the change left open.

        # Then, whether that gives it a thread, a row in the summary, or nothing.
        if on_head and reach <= min(farthest, Reach.CONTEXT):
            selection.inline.append(on_head)
            continue
        selection.aside.append(reported)
        if reach <= farthest or is_new or _is_hidden(reported, changes):
            selection.listed.append(on_head or reported)
        else:
            selection.filtered += 1
    # A tool may report the very same finding twice.
    selection.inline = list(dict.fromkeys(selection.inline))
    adrift = [found for found in placement.adrift if compared.get(found, True) or is_syntax_error(found)]
    selection.filtered += len(placement.adrift) - len(adrift)
    selection.listed = list(dict.fromkeys([*selection.listed, *adrift]))
    reported_by_all = (*(sighting.reported for sighting in placement.sightings), *placement.adrift)
    unbuilt = {
        found.source for found in reported_by_all if is_build_error(found) and compared.get(found, True)
    }
    selection.proofs = [
        replace(proof, unparsed=unparsed[proof.source], unbuilt=proof.source in unbuilt)
        for proof in placement.proofs
    ]
    return selection


def _is_hidden(finding: Finding, changes: Changes) -> bool:
    """With no path, or no text in the diff, nothing shows whether it lies inside or outside the change."""
    if finding.path is None or changes.unseen(finding.path):
        return True
    return finding.path in changes.files and changes.files[finding.path].opaque
