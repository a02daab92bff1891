"""What each source has proved about the head. Pure.

That a tool reported nothing does not show that there is nothing: it may have crashed, run in another folder,
or seen other text than the commit's. Closing a thread, passing the gate and approving all ask a `Proof`.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import Enum, auto

from msgspec import Struct

from forgeonce.model import ToolRun, is_within
from forgeonce.review.plan.provenance import Provenance, run_digest

_PATHS_NAMED = 5
"""How many files one sentence names."""


class Absence(Enum):
    """What it means that a source no longer reports a finding."""

    FIXED = auto()
    DOUBTFUL = auto()
    """It is fixed if its line has changed or gone, which does not depend on the tool."""
    UNKNOWN = auto()


class Proof(Struct, frozen=True, kw_only=True):
    """Whether one source completed, and which files it covered as they were committed."""

    source: str
    runs: Sequence[ToolRun]
    stray_path: str | None = None
    """One of its paths, if none of them is in the repository."""
    unchecked: Mapping[str, str] = {}
    """The files of which it did not see the committed text, each with the reason: "is not checked out"."""
    untraced: Collection[str] = ()
    """The changed files that it saw only as part of a merge commit, renamed or reshuffled."""
    unparsed: Collection[str] = ()
    """The changed files in which it met a syntax error, and so may have run no other rule."""
    unbuilt: bool = False
    """It reported that the code does not compile, and so may have run no other rule anywhere."""

    @property
    def failed(self) -> bool:
        return any(run.failure for run in self.runs)

    @property
    def doubt(self) -> str | None:
        """Why a run that did not fail is only weak evidence."""
        if self.unbuilt:
            return f"{self.source} could not compile the code"
        return next((f"{self.source} {run.doubt}" for run in self.runs if run.doubt), None)

    def ran_above(self, path: str) -> bool:
        """Whether the file is in a folder that the tool ran in."""
        return any(is_within(path, run.folder) for run in self.runs)

    def was_given(self, path: str) -> bool:
        """Whether the file is among those that the tool was told to check, as far as that can be told."""
        return any(is_within(path, place) for run in self.runs for place in run.named or (run.folder,))

    def left_out(self, path: str) -> bool:
        """Whether the tool was told to check other files of this kind, and not this one."""
        return not self.was_given(path) and any(path.endswith(run.suffixes) for run in self.runs)

    def absence(self, path: str, seen: Provenance | None, job: str) -> Absence:
        """For a finding in `path` that an earlier run saw. `job` is the digest of this CI job's name."""
        same_runs = seen is not None and seen.run == run_digest(self.runs)
        runs = [run for run in self.runs if same_runs or is_within(path, run.folder)]
        saw_other_text = path in self.unchecked or path in self.untraced
        if not runs or self.stray_path or saw_other_text or any(run.failure for run in runs):
            return Absence.UNKNOWN
        if self.unbuilt or any(run.doubt for run in runs):
            return Absence.DOUBTFUL
        if seen is None or any(is_within(path, named) for run in runs for named in run.named):
            return Absence.FIXED
        # Another job, or a command that names other files, may be looking at another part of the repository.
        same_job = not (job and seen.job) or job == seen.job
        same_files = same_runs or any(not run.named for run in runs)
        return Absence.FIXED if same_job and same_files else Absence.DOUBTFUL

    def gaps(self) -> Iterator[str]:
        """Why a finding may be missing from its report. While there is a gap, no gate passes."""
        if self.failed:
            yield did_not_complete(self.source)
        for clause in self.unchecked_clauses():
            yield f"{self.source} did not check the committed text: {clause}."

    def unchecked_clauses(self) -> Iterator[str]:
        """One for each reason: the files, and what is wrong with them."""
        for reason in dict.fromkeys(self.unchecked.values()):
            yield f"{some_of([path for path, why in self.unchecked.items() if why == reason])} {reason}"

    def doubts(self) -> Iterator[str]:
        """Why it cannot count toward approval."""
        yield from self.gaps()
        if self.doubt:
            yield f"{self.doubt}, so it may not have checked everything."
        if self.stray_path:
            yield f"None of the paths in the {self.source} report is in the repository."
        if self.unparsed:
            yield f"{self.source} could not parse {some_of(self.unparsed)}."


def did_not_complete(source: str) -> str:
    """The gap that a crashed linter leaves."""
    return f"{source} did not complete. The job's log says why."


def approval_doubts(proofs: Sequence[Proof], listed: Collection[str], changed: Collection[str]) -> list[str]:
    """What the reports leave unproved. `listed` are the sources that the policy relies on."""
    doubts = [doubt for proof in proofs if proof.failed or proof.source in listed for doubt in proof.doubts()]
    relied_on = [proof for proof in proofs if proof.source in listed]

    def is_covered(path: str) -> bool:
        if any(proof.left_out(path) for proof in relied_on):
            return any(proof.was_given(path) for proof in relied_on)
        return any(proof.ran_above(path) for proof in relied_on)

    outside = [path for path in changed if not is_covered(path)]
    if relied_on and outside:
        doubts.append(f"No report of this run covers {some_of(outside)}: the tools ran on other files.")
    return doubts


def some_of(paths: Collection[str]) -> str:
    named = sorted(paths)[:_PATHS_NAMED]
    more = f" (and {len(paths) - len(named)} more)" if len(paths) > len(named) else ""
    return ", ".join(named) + more
