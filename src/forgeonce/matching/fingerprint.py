"""A finding as a few hashes, none of which depends on its line number or its indentation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from hashlib import blake2b

from msgspec import Struct

from forgeonce.matching.outline import Outline, Sample, code_of, small_hash, without_style
from forgeonce.matching.wording import statement, without_numbers, without_positions
from forgeonce.model import Finding

SURROUNDINGS = 3
"""How many lines a fingerprint keeps on either side."""
WHOLE_FILE = 0
"""The `code` of a finding that is on no line."""
_MINIFIED = 100_000
"""A longer line is not split into tokens, which would take twenty times its size in memory."""


class Turn(Struct, frozen=True, gc=False):
    """A finding's place among its twins, as in "the second of three"."""

    nth: int
    of: int


ALONE = Turn(1, 1)


class Fingerprint(Struct, frozen=True, gc=False):
    """Findings with the same `claim` and `code` are *twins*. The other fields tell twins apart."""

    claim: int
    """The source, the rule and the message, less its numbers."""
    code: int
    """The line, less its formatting."""
    path: str
    file: Sample
    """Some of its file's lines, by which to know the file after a rename."""
    wording: int
    """The message with its numbers."""
    width: int
    """The line's length."""
    scope: int
    """The names of the function and the class that it is in. 0 at the top of a file."""
    content: int
    """The body of that scope. 0 at the top of a file; for a finding on no line, the whole file."""
    above: tuple[int, ...]
    """The hashes of the lines before it, the nearest first, as `Outline.around` gives them."""
    below: tuple[int, ...]
    in_scope: Turn
    """Among its twins in the scope."""
    in_spot: Turn
    """Among those of them that stand between the same two lines."""
    copy: int
    """How many findings before it have all else in common with it, as in a function that is there twice."""

    @property
    def neighbours(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The nearest line on each side."""
        return self.above[:1], self.below[:1]


def long_hash(text: str | bytes) -> int:
    """64 bits, for what must not be mistaken."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    return int.from_bytes(blake2b(data, digest_size=8).digest()) or 1


def code_hash(line: str) -> int:
    return long_hash(without_style(line) if len(line) > _MINIFIED else code_of(line))


class Hasher:
    """Makes fingerprints. Messages and lines repeat, also between two versions, so it keeps their hashes."""

    def __init__(self, reword: Callable[[str], str] = str) -> None:
        """`reword` is applied to each message. Fingerprints that markers store are made without it."""
        self._reword = reword
        self.code = cache(code_hash)
        self.message = cache(self._message)

    def _message(self, source: str, rule: str | None, said: str) -> tuple[int, int]:
        """A fingerprint's `claim` and `wording`."""
        said = without_positions(self._reword(said))
        claim = long_hash(f"{source}\0{rule or ''}\0{without_numbers(said)}")
        return claim, small_hash(said.encode(errors="replace"))

    def claim(self, finding: Finding) -> int:
        return self.message(finding.source, finding.rule, statement(finding))[0]

    def fingerprints(self, findings: Sequence[Finding], files: Mapping[str, Outline]) -> list[Fingerprint]:
        """One for each finding, in their order. `files` has every path that they name."""
        by_file = defaultdict(list)
        for index, finding in enumerate(findings):
            by_file[finding.path or ""].append(
                (finding.line or 0, finding.column or 0, finding.message, index)
            )
        found: dict[int, Fingerprint] = {}
        for path, members in by_file.items():
            order = [member[-1] for member in sorted(members)]
            prints = self._in_file([findings[index] for index in order], path, files[path])
            found.update(zip(order, prints, strict=True))
        return [found[index] for index in range(len(findings))]

    def _in_file(self, findings: Sequence[Finding], path: str, file: Outline) -> list[Fingerprint]:
        """`findings` are in the file's order.

        A finding's turn is known only once its twins are counted, so this takes two passes. The first makes a
        row of each fingerprint's fields, up to `below`. The second adds the turns and `copy`.
        """
        rows, scopes, spots = [], [], []
        number, sample = -1, file.sample
        for finding in findings:
            if finding.line != number:  # A minified line can have thousands of findings.
                number = finding.line or 0
                line = file.line(number)
                scope, above, below = file.around(number, SURROUNDINGS)
                code, content = self.code(line), scope.content
                if not number:
                    code, content, above, below = WHOLE_FILE, file.content, (), ()
            claim, wording = self.message(finding.source, finding.rule, statement(finding))
            rows.append((claim, code, path, sample, wording, len(line), scope.name, content, above, below))
            scopes.append((claim, code, scope.start))
            spots.append((claim, code, scope.start, above[:1], below[:1]))
        prints = []
        copies: dict[object, int] = {}
        for row, in_scope, in_spot in zip(rows, _turns(scopes), _turns(spots), strict=True):
            claim, code, _, _, _, _, name, content, _, _ = row
            alike = (claim, code, name, content, in_scope.nth)
            copies[alike] = copy = copies.get(alike, -1) + 1
            prints.append(Fingerprint(*row, in_scope, in_spot, copy))
        return prints


def _turns(keys: Sequence[object]) -> list[Turn]:
    """Each key's turn among those that equal it."""
    totals = Counter(keys)
    if len(totals) == len(keys):
        return [ALONE] * len(keys)
    seen: dict[object, int] = {}
    turns = []
    for key in keys:
        seen[key] = nth = seen.get(key, 0) + 1
        turns.append(Turn(nth, totals[key]))
    return turns
