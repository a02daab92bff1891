"""The configuration's `ignore` and `severity`, applied to a selection. Pure.

This comes after the comparison with the base, so the two sides are always treated alike. It also comes after
syntax errors are told, so that muting one cannot make a file that did not parse look clean.
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from forgeonce.model import Finding
from forgeonce.review.findings.selection import Selection

if TYPE_CHECKING:
    from forgeonce.config.sources import Sources


def apply_settings(selection: Selection, sources: "Sources") -> Selection:
    """The selection with each finding at its configured severity, and the ignored ones moved to `muted`."""
    muted: list[Finding] = []

    def kept(findings: list[Finding]) -> list[Finding]:
        applied = list(map(sources.applied, findings))
        muted.extend(finding for finding, result in zip(findings, applied, strict=True) if result is None)
        return list(dict.fromkeys(filter(None, applied)))

    proofs = [
        replace(
            proof, unparsed={path for path in proof.unparsed if not sources.mutes_path(proof.source, path)}
        )
        for proof in selection.proofs
    ]
    inline, listed, aside = kept(selection.inline), kept(selection.listed), kept(selection.aside)
    return replace(selection, inline=inline, listed=listed, aside=aside, proofs=proofs, muted=muted)
