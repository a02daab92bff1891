"""Gathers what a run learns about its findings, and writes the files."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from forgeonce.errors import ForgeonceError, InputError, RejectedError
from forgeonce.git import find_checkout, workspace
from forgeonce.model import Finding, Report, crash_error
from forgeonce.policy.policies import POLICY_PATH
from forgeonce.review.exports import Outputs, code_quality, counts, sarif
from forgeonce.review.exports.entries import Results, entries
from forgeonce.review.findings.evidence import did_not_complete
from forgeonce.review.findings.masking import masked
from forgeonce.review.findings.selection import Placement
from forgeonce.review.plan.marker import POLICY
from forgeonce.secrets import masker

if TYPE_CHECKING:
    from forgeonce.config.sources import Sources
    from forgeonce.review.assessment import Assessment
    from forgeonce.review.context import Run
    from forgeonce.review.first_reads import State

FORMATS: Mapping[str, Callable[[Results], bytes]] = {
    "sarif": sarif.render,
    "codequality": code_quality.render,
    "counts": counts.render,
}
_UNFINISHED = "forgeonce did not finish."
log = logging.getLogger("forgeonce")


class Export:
    """The files in the making. It starts from the reports as they were given, and each stage adds to it."""

    def __init__(self, outputs: Outputs, reports: Sequence[Report], token: str | None) -> None:
        self._files = _checked(outputs)
        self._checkout = find_checkout(Path())
        self._root = workspace(self._checkout, os.environ).resolve()
        self._mask = masker(os.environ, [token.strip()] if token else [])
        self._reports = reports
        self._sources: Sources | None = None
        self._run: Run | None = None
        self._placement: Placement | None = None
        self._texts: dict[str, str] = {}
        self._policy_findings: Sequence[Finding] = ()
        self._gaps: list[str] = []
        self._has_all_findings = False

    @property
    def lists_findings(self) -> bool:
        """Then every linter has to run: the findings of one that was skipped would be taken for fixed."""
        return self._files.keys() != {"counts"}

    def prepare(self) -> None:
        """Refuse a bad path before any write to a forge, and void what an earlier run left there."""
        for format, path in self._files.items():
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
            folder_is_open = path.parent.is_dir() and os.access(path.parent, os.W_OK)
            # A new file is not made yet, since the linters would report on it.
            if path.is_file() or path.is_dir() or not (path.exists() or folder_is_open):
                _write(path, FORMATS[format](Results(gaps=[_UNFINISHED])))

    def take_reports(self, reports: Sequence[Report], sources: "Sources | None") -> None:
        """The final reports, and the settings that mute and grade their findings."""
        self._reports, self._sources = reports, sources

    def take_work_tree(self, *, was_to_run: bool) -> None:
        """For a build of no merge request, such as the target branch's. Its own file says what is muted."""
        if was_to_run:
            self.lacks("--run runs linters only for a merge request. Use `forgeonce check` here.")
        if (self._root / POLICY_PATH).exists():
            from forgeonce.config.local_files import sources_in

            self._sources = sources_in(self._root)

    def lacks(self, gap: str) -> None:
        self._gaps.append(gap)

    async def take_placement(self, run: "Run", state: "State", placement: Placement) -> None:
        self._run, self._placement, self._mask = run, placement, run.context.mask
        await self._read_texts(state, placement.linted, self._reported())

    async def take_assessment(self, assessment: "Assessment") -> None:
        wanted = assessment.desired.wanted
        self._policy_findings = [item.shown.finding for item in wanted if item.key.slot.source == POLICY]
        await self._read_texts(assessment.state, assessment.desired.head, self._policy_findings)
        self._has_all_findings = True

    def finish(self) -> None:
        self._has_all_findings = True
        self._write()

    def _write(self) -> None:
        results = self._results()
        for format, path in self._files.items():
            _write(path, FORMATS[format](results))

    def finish_after(self, error: BaseException) -> None:
        """A failure to publish takes nothing from the findings. The run's own error is the one to end on."""
        crash = crash_error(self._reports)
        code = error.code if isinstance(error, ForgeonceError) else None
        if code == "not_checked" or not (self._has_all_findings or (crash and crash.code == code)):
            self.lacks(f"forgeonce ended with {code}. The job's log says why." if code else _UNFINISHED)
        try:
            self._write()
        except InputError as second:
            log.warning("warning: %s", second.detail)

    def _reported(self) -> list[Finding]:
        """Whatever `--filter` says. Readers compare the file with the target branch's for themselves."""
        if placement := self._placement:
            findings = [*(sighting.reported for sighting in placement.sightings), *placement.adrift]
        else:
            findings = [finding for report in self._reports for finding in report.findings]
        return list(filter(None, map(self._sources.applied, findings))) if self._sources else findings

    async def _read_texts(self, state: "State", commit: str, findings: Sequence[Finding]) -> None:
        if not self.lists_findings:
            return
        paths = {finding.path for finding in findings if finding.path and finding.line} - self._texts.keys()
        with suppress(RejectedError):  # The forge may no longer have an old commit.
            read = await state.files.lines(commit, sorted(paths))
            self._texts |= {path: "\n".join(lines.values()) for path, lines in read.items() if lines}

    def _text(self, path: str) -> str:
        """The committed text if a review has read it, and else the work tree's."""
        if path not in self._texts:
            with suppress(OSError, ValueError, RuntimeError):
                if (file := (self._root / path).resolve()).is_relative_to(self._root) and file.is_file():
                    return self._mask(file.read_bytes().decode(errors="replace").replace("\r\n", "\n"))
        return self._mask(self._texts.get(path, ""))

    def _results(self) -> Results:
        findings = [*self._reported(), *self._policy_findings] if self.lists_findings else []
        runs = [(report.source, run) for report in self._reports for run in report.runs]
        failed = [did_not_complete(name) for name, run in runs if run.failure]
        unproved = (
            [gap for proof in self._placement.proofs for gap in proof.gaps()] if self._placement else []
        )
        run = self._run
        return Results(
            entries=entries(masked(findings, self._mask), self._text),
            sources=[report.source for report in self._reports],
            gaps=[self._mask(gap) for gap in dict.fromkeys([*failed, *unproved, *self._gaps])],
            doubts=[self._mask(f"{name} {one.doubt}.") for name, one in runs if one.doubt],
            commit=(run and run.journal.commit) or (self._checkout and self._checkout.head) or "",
            receipt=run.journal.receipt(self._mask) if run and self._has_all_findings else None,
        )


def _checked(outputs: Outputs) -> dict[str, Path]:
    is_mapping = isinstance(outputs, Mapping)
    if not is_mapping or not all(file and isinstance(file, str | Path) for file in outputs.values()):
        raise InputError("usage", "`outputs` maps each format to the path of a file.")
    for format, file in outputs.items():
        if format not in FORMATS:
            raise InputError("usage", f"--output has no format {format!r}; use one of {', '.join(FORMATS)}.")
        if file == "-":
            raise InputError("usage", "--output takes a file, since standard output has the run's own text.")
    files = {format: Path(file).absolute() for format, file in outputs.items()}
    if len(set(map(os.path.realpath, files.values()))) < len(files):
        raise InputError("usage", "Each --output needs a file of its own.")
    return files


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError("bad_output", f"Cannot write {path}: {error.strerror}.") from None
