"""The hidden last line of a report's thread: which run saw the finding, and on what text.

The marker says which finding a thread is about. This says what it takes to call that finding fixed, for a
later run that looked at other files or proved less. It is a stored format, and threads may lack it.
"""

import re
from collections.abc import Iterable

from msgspec import Struct

from forgeonce.digest import digest
from forgeonce.forges.records import JobIdentity
from forgeonce.model import ToolRun

_TAG = re.compile(r"^<!-- forgeonce:seen line=(?P<line>\w*) run=(?P<run>\w*) job=(?P<job>\w*) -->\r?$", re.M)
_SETUP = re.compile(r"^<!-- forgeonce:setup (\w+) (\w+) -->\r?$", re.M)


class Provenance(Struct, frozen=True, kw_only=True):
    """Three short digests."""

    line: str
    """Of the text of the finding's line. Empty for a finding that is on no line."""
    run: str
    """Of the folder that the tool ran in, and of the files that its command named."""
    job: str
    """Of the CI job's name. Empty outside CI."""

    def tag(self) -> str:
        return f"<!-- forgeonce:seen line={self.line} run={self.run} job={self.job} -->"


def provenance_in(body: str) -> Provenance | None:
    """The last tag is ours. An earlier one would be part of a suggested fix."""
    tags = list(_TAG.finditer(body))
    return Provenance(**tags[-1].groupdict()) if tags else None


class Setup(Struct, frozen=True):
    """How the linter was set up, as `reports.base.lint_setup` digests it, and the head that it ran for."""

    digest: str
    commit: str

    def tag(self) -> str:
        return f"<!-- forgeonce:setup {self.digest} {self.commit} -->"


def setup_in(body: str) -> Setup | None:
    tags = _SETUP.findall(body)
    return Setup(*tags[-1]) if tags else None


def line_digest(text: str | None) -> str:
    return "" if text is None else _short(text)


def run_digest(runs: Iterable[ToolRun]) -> str:
    return _short(sorted({(run.folder, *sorted(run.named)) for run in runs}))


def job_digest(job: JobIdentity | None) -> str:
    return _short([job.workflow, job.name]) if job and job.name else ""


def _short(value: object) -> str:
    return digest("provenance", value)[-16:]
