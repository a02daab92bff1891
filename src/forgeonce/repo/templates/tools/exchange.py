"""What the program is asked, and what it answers. Both travel as JSON."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

Tool = Literal["Copier", "cookiecutter", "Backstage"]
MAX_MEMORY = 2**30
MAX_OUTPUT_BYTES = 2**30


class Origin(Struct, frozen=True):
    """Where the template came from, as Copier's answers file records it."""

    url: str
    commit: str | None = None
    version: str | None = None
    """What `git describe` calls the commit."""


class Job(Struct, frozen=True, kw_only=True):
    tool: Tool
    work: str
    """A folder that holds `source`, `output`, and nothing else of value."""
    manifest: str
    """Its path within `source`."""
    origin: Origin
    repository: str
    values: dict[str, Any]
    time: int
    trusted: bool
    only_check: bool
    """Stop once the values are checked."""
    seconds: int
    """Of processor time, unless it is trusted."""
    credentials: list[str]
    """Files and folders that even trusted code may not read."""

    @property
    def source(self) -> Path:
        return Path(self.work, "source")

    @property
    def root(self) -> Path:
        return (self.source / self.manifest).parent

    @property
    def output(self) -> Path:
        return Path(self.work, "output")

    @property
    def log_file(self) -> Path:
        return Path(self.work, "log")

    @property
    def report_file(self) -> Path:
        return Path(self.work, "report.json")


class Wanted(Struct, frozen=True):
    """A value that the plan lacks, or that the template does not accept."""

    name: str
    help: str = ""
    refusal: str = ""
    """Why the given value is not accepted. Empty if none was given."""
    secret: bool = False

    def __str__(self) -> str:
        if self.refusal:
            return f"{self.name} is not accepted ({self.refusal})"
        return f"{self.name} is missing" + (f" ({self.help})" if self.help else "")


class Report(Struct, kw_only=True):
    """Filled in as the job goes on."""

    wanted: list[Wanted] = []
    unused: list[str] = []
    secret_questions: list[str] = []
    """All that the template marks as secret, asked or not. A dot leads to a field of an object."""
    secrets: list[str] = []
    """The given values that it asked for as secrets. A commit's recipe leaves out exactly these."""
    skipped: list[str] = []
    warnings: list[str] = []
    project: str = ""
    """The folder that was generated."""
    failure: str = ""
    needs_trust: bool = False
    has_crashed: bool = False
    """The program gave no report, so this one stands for it."""


class NeedsTrust(Exception):
    """The result would be wrong without the template's own code."""


def as_text(value: object) -> object:
    """For a question that takes text: a plan's YAML has read `true` or `3` as something else."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, int | float) else value
