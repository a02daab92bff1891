"""Knows a finding again after its code has changed. Pure, and the same for every language.

It answers two questions with one matcher: which findings a change introduces (`baseline`), and which
finding a thread is about (`review.tracking.keying`).

`outline` reads a file's shape, and `wording` a message. From those, `fingerprint` describes a finding in a
few hashes, small enough for a marker. `matcher` pairs earlier fingerprints with today's findings, and
`rewrapping` finds the lines that a formatter has split or joined.
"""

from forgeonce.matching.baseline import Version, introduced

__all__ = ["Version", "introduced"]
