"""The gate: whether the findings fail the run, and whether their absence is proved. Pure."""

from collections.abc import Collection, Iterable

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.model import SEVERITIES, Effect, Finding, Judgement
from forgeonce.review.findings.evidence import Proof
from forgeonce.review.settings import FailOn


class Gate(Struct, frozen=True):
    """Fails on a finding at or above `--fail-on`, and on whatever the policy blocks."""

    fail_on: FailOn
    judgement: Judgement

    def fails(self, finding: Finding, effect: Effect) -> bool:
        failing = () if self.fail_on == "none" else SEVERITIES[SEVERITIES.index(self.fail_on) :]
        return effect == "block" or finding.level in failing

    def may_block(self, source: str) -> bool:
        return "block" in self.judgement.effects.get(source, {}).values()

    def unproved(self, proofs: Iterable[Proof], contradicted: Collection[str] = ()) -> InputError | None:
        """The error for a gate that found nothing, where a source that could fail it may have missed it.

        `contradicted` are the doubtful sources that have an open thread on a line that has not changed.
        """
        gaps: list[str] = []
        for proof in proofs:
            if self.fail_on != "none" or self.may_block(proof.source):
                gaps += proof.gaps()
                if proof.source in contradicted:
                    gaps.append(
                        f"{proof.doubt}, and a line that it reported earlier has not changed. Run it "
                        "directly with --exec, or resolve that thread."
                    )
        return InputError("not_checked", " ".join(["The gate cannot pass.", *gaps])) if gaps else None
