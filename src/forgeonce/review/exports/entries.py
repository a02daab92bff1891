"""What the files hold, in no particular format. Pure.

A fingerprint is a digest of the file's path, the source, the rule, the message less its numbers, the line
less its formatting, and the names of the function and class around it. Twins, which share all of that, are
counted in reading order. No line number, commit or merge request is in it, so the target branch's report has
the same one. Readers store fingerprints: a change here makes every finding new to them.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from hashlib import sha256
from itertools import groupby

from msgspec import Struct

from forgeonce.matching.fingerprint import Hasher
from forgeonce.matching.outline import Outline
from forgeonce.model import Finding
from forgeonce.review.receipt import Receipt


class Entry(Struct, frozen=True, gc=False):
    finding: Finding
    fingerprint: str


class Results(Struct, frozen=True, kw_only=True):
    """A run's findings, and how far they can be relied on. It holds no secret."""

    entries: Sequence[Entry] = ()
    sources: Sequence[str] = ()
    """Those that ran, with or without findings."""
    gaps: Sequence[str] = ()
    """Why findings are missing."""
    doubts: Sequence[str] = ()
    """Why some may be."""
    commit: str = ""
    receipt: Receipt | None = None
    """Null unless a merge request was judged."""


def entries(findings: Sequence[Finding], text_of: Callable[[str], str]) -> list[Entry]:
    """In reading order, and without exact repeats. One file's text is held at a time."""
    found = []
    for path, group in groupby(sorted(dict.fromkeys(findings), key=_place), key=lambda f: f.path or ""):
        in_file = list(group)
        text = text_of(path) if path and any(finding.line for finding in in_file) else ""
        twins: Counter[str] = Counter()
        for finding, hashes in zip(
            in_file, Hasher().fingerprints(in_file, {path: Outline(text)}), strict=True
        ):
            shared = f"{hashes.claim} {hashes.code} {hashes.scope} {path}"
            twins[shared] += 1
            found.append(Entry(finding, fingerprint_of(f"{twins[shared]} {shared}")))
    return found


def fingerprint_of(text: str) -> str:
    return sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _place(f: Finding) -> tuple[str, int, int, str, str, str, str]:
    return f.path or "", f.line or 0, f.column or 0, f.source, f.rule or "", f.message, f.level
