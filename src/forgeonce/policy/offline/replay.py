"""What a policy would have made of a branch's history, with each commit taken for a merge request.

Only first parents are followed, so a merge commit stands for all that it brought in.
"""

import logging
import time
from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.git import Checkout, text_rows_in
from forgeonce.model import Decision, Judgement
from forgeonce.policy.decide import Evidence, decide
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.offline.clone import (
    branch_named_by,
    changes_between,
    commit_of,
    current_clone,
    read_sides,
)
from forgeonce.policy.offline.local_evidence import LocalFacts, local_evidence
from forgeonce.policy.policies import Policies
from forgeonce.text import counted, printable

_PROGRESS_SECONDS = 1.0
_REASONS_SHOWN = 10

log = logging.getLogger("forgeonce")


class _Commit(Struct, frozen=True):
    sha: str
    parents: list[str]
    author: str
    subject: str
    body: str


class Replayed(Struct, frozen=True):
    """The decision on one commit."""

    commit: str
    author: str
    subject: str
    decision: Decision
    reasons: list[str]
    """Why it is not approved, in words that name no place, so that commits can be counted by them."""
    missing: tuple[str, ...]


class Reason(Struct, frozen=True):
    reason: str
    commits: int
    example: str
    """The newest commit that has it."""


class Replay(Struct, frozen=True):
    total: int
    approved: int
    blocked: int
    reasons: list[Reason]
    """The commonest first. A commit can have several."""
    commits: list[Replayed]
    """The newest first."""

    def account(self) -> str:
        share = 100 * self.approved // self.total
        blocked = f", and blocked {self.blocked}" if self.blocked else ""
        lines = [f"Approved {self.approved} of {self.total} ({share}%){blocked}."]
        if self.reasons:
            lines.append("The commonest reasons for the rest, with a commit that shows each:")
        for each in self.reasons[:_REASONS_SHOWN]:
            lines.append(f"{each.commits:6}  {each.example[:10]}  {printable(each.reason)}")
        return "\n".join(lines)


def replay(
    policies: Policies, ref: str, last: int, mr: RequestFacts, facts: LocalFacts, *, author: str | None
) -> Replay:
    """Each commit gives `mr` its title and description, and its author's name if no `author` is given."""
    checkout = current_clone()
    commits, replayed, shown = _history(checkout, ref, last), [], time.monotonic()
    target = branch_named_by(checkout, ref) or mr.target_branch
    log.info("Replaying %s of %s.", counted(len(commits), "commit"), ref)
    for commit in commits:
        about = replace(mr, author=author or commit.author, target_branch=target)
        about = replace(about, title=commit.subject, description=commit.body)
        replayed.append(_replay_one(checkout, policies, commit, about, facts))
        if time.monotonic() - shown >= _PROGRESS_SECONDS:
            log.info("%d of %d", len(replayed), len(commits))
            shown = time.monotonic()
    decisions = [each.decision for each in replayed]
    return Replay(
        len(replayed), decisions.count("APPROVE"), decisions.count("BLOCK"), _commonest(replayed), replayed
    )


def _history(checkout: Checkout, ref: str, last: int) -> list[_Commit]:
    """A commit with no parent here is left out: it is the first, or the end of a shallow clone."""
    listed = _log(checkout, "--first-parent", f"--max-count={last}", commit_of(checkout, ref))
    commits = [commit for commit in listed if commit.parents]
    if not commits:
        raise InputError("bad_ref", f"{ref} has no earlier commit to compare with. Is the clone shallow?")
    return [_by_its_branch(checkout, commit) for commit in commits]


def _by_its_branch(checkout: Checkout, commit: _Commit) -> _Commit:
    """A merge commit's author is whoever merged. The request's is taken to be that of the branch's tip."""
    tips = _log(checkout, "--max-count=1", commit.parents[1]) if len(commit.parents) > 1 else []
    return replace(commit, author=tips[0].author) if tips else commit


def _log(checkout: Checkout, *selection: str) -> list[_Commit]:
    options = ["-z", "--no-show-signature", "--encoding=UTF-8", "--format=%H%n%P%n%an%n%s%n%b"]
    listed = checkout.run("log", *options, *selection, "--")
    rows = (row.split("\n", 4) for row in text_rows_in(listed))
    return [
        _Commit(sha, parents.split(), author, subject, body.strip())
        for sha, parents, author, subject, body in rows
    ]


def _replay_one(
    checkout: Checkout, policies: Policies, commit: _Commit, mr: RequestFacts, facts: LocalFacts
) -> Replayed:
    parent = commit.parents[0]
    files = changes_between(checkout, parent, commit.sha)
    old, new = read_sides(checkout, policies, files, parent, commit.sha)
    facts = replace(facts, target=partial(checkout.files, parent))
    evidence = local_evidence(policies, files, old, new, mr=mr, facts=facts)
    judgement = decide(policies, evidence)
    reasons = [] if judgement.decision == "APPROVE" else _reasons(policies, evidence, judgement)
    return Replayed(commit.sha, commit.author, commit.subject, judgement.decision, reasons, judgement.missing)


def _reasons(policies: Policies, evidence: Evidence, judgement: Judgement) -> list[str]:
    def of_changes() -> Iterator[str]:
        for check in evidence.failures():
            if isinstance(check.result, str):
                yield f"{check.rule.name} could not be evaluated"
            elif check.is_binding(policies.obligations):
                yield f"fails {check.rule.name}"
        for found in evidence.assessments:
            yield from (f"{gap.why} in {_file_name(gap.path)}" for gap in found.gaps)
            yield from (spot.why for spot in found.blind_spots)
            yield from (f"{_file_name(flaw.path)} cannot be compared" for flaw in found.flaws)

    return list(dict.fromkeys(of_changes())) or list(judgement.missing)


def _file_name(path: str) -> str:
    """Files of one name tend to need one rule, whichever folder they are in."""
    return path.rpartition("/")[2]


def _commonest(replayed: Sequence[Replayed]) -> list[Reason]:
    having: dict[str, list[str]] = {}
    for each in replayed:
        for reason in each.reasons:
            having.setdefault(reason, []).append(each.commit)
    found = [Reason(reason, len(commits), commits[0]) for reason, commits in having.items()]
    return sorted(found, key=lambda each: (-each.commits, each.reason))
