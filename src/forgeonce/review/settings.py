"""What one run of a review is asked to do."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, get_args

from msgspec import Struct, field

from forgeonce.ci import Job
from forgeonce.errors import InputError
from forgeonce.git import Checkout
from forgeonce.model import Report
from forgeonce.review.outputs.merge_lock import Branches
from forgeonce.secrets import Mask

Filter = Literal["added", "context", "file", "all"]
FailOn = Literal["none", "info", "warning", "error"]


class Options(Struct, frozen=True, kw_only=True):
    reports: Sequence[Report] = ()
    sha: str | None = None
    """The judged commit. Null judges the current head."""
    filter: Filter = "added"
    fail_on: FailOn = "none"
    max_threads: int = 50
    channel: str = "forgeonce"
    note: str | None = None
    merge: bool = False
    policy_from: str | None = None
    record: Path | None = None
    former_bots: Sequence[str] = ()
    dry_run: bool = False
    checkout: Checkout | None = None
    workspace: Path = Path()
    """Where the repository's files are on this machine, if they are here at all."""
    job: Job | None = None
    env: Mapping[str, str] = {}
    """The CI job's variables. Empty outside CI."""
    mask: Mask = field(default_factory=Mask)
    """Blanks secrets out of text that is about to be published."""
    branches: Branches = field(default_factory=Branches)
    """Runs that share these options take turns to merge."""

    def __post_init__(self) -> None:
        for flag, value, allowed in (("filter", self.filter, Filter), ("fail-on", self.fail_on, FailOn)):
            if value not in get_args(allowed):
                raise InputError(
                    "usage", f"--{flag} is {value!r}; use one of {', '.join(get_args(allowed))}."
                )
        if self.sha is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", self.sha):
            raise InputError("usage", f"--sha is {self.sha!r}; it takes a commit's hash, 7 digits or more.")
        if self.max_threads < 0:
            raise InputError("usage", "--max-threads cannot be negative.")
        if isinstance(self.former_bots, str):
            raise InputError("usage", "`former_bots` is a list of names.")
        names = [("channel", self.channel), ("policy-from", self.policy_from)]
        for flag, text in (*names, *(("former-bot", name) for name in self.former_bots)):
            if text is not None and not (text.strip() and text.isprintable()):
                raise InputError("usage", f"--{flag} is empty, or has characters that cannot be printed.")
        if self.note and re.search("[\ud800-\udfff]", self.note):
            raise InputError("bad_note", "The note is not valid Unicode.")
