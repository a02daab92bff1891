"""What the user chose for a review. The command's options and `publish_review`'s keywords both end here."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict, get_args

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.model import FailOn, Filter


class Settings(Struct, frozen=True, kw_only=True):
    """Each default is written here and nowhere else."""

    sha: str | None = None
    """The judged commit. Null judges the current head."""
    filter: Filter | None = None
    """Null is `new` for each source that has a base to compare with, and `added` for the others."""
    fail_on: FailOn = "none"
    max_threads: int = 50
    channel: str = "forgeonce"
    note: str | None = None
    run: bool = False
    """Run the linters that the target branch's policy and the organisation's name."""
    merge: bool = False
    policy_from: str | None = None
    facts: Mapping[str, str | Path] = {}
    """By name, the file of each fact that the policy takes from the job."""
    record: str | Path | None = None
    outputs: Mapping[str, str | Path] = {}
    """By format, the file to write the findings or the counts to."""
    former_bots: Sequence[str] = ()
    dry_run: bool = False

    def __post_init__(self) -> None:
        for flag, value, allowed in (("filter", self.filter, Filter), ("fail-on", self.fail_on, FailOn)):
            if value not in get_args(allowed) and (flag, value) != ("filter", None):
                raise InputError(
                    "usage", f"--{flag} is {value!r}; use one of {', '.join(get_args(allowed))}."
                )
        if self.sha is not None and not re.fullmatch(r"[0-9a-fA-F]{7,64}", self.sha):
            raise InputError("usage", f"--sha is {self.sha!r}; it takes a commit's hash, 7 digits or more.")
        if self.max_threads < 0:
            raise InputError("usage", "--max-threads cannot be negative.")
        if isinstance(self.former_bots, str):
            raise InputError("usage", "`former_bots` is a list of names.")
        if not isinstance(self.facts, Mapping) or not all(
            isinstance(f, str | Path) for f in self.facts.values()
        ):
            raise InputError("usage", "`facts` maps each name to the path of a file.")
        names = [("channel", self.channel), ("policy-from", self.policy_from)]
        for flag, text in (*names, *(("former-bot", name) for name in self.former_bots)):
            if text is not None and not (text.strip() and text.isprintable()):
                raise InputError("usage", f"--{flag} is empty, or has characters that cannot be printed.")
        if self.note and re.search("[\ud800-\udfff]", self.note):
            raise InputError("bad_note", "The note is not valid Unicode.")


class Choices(TypedDict, total=False):
    """The fields of `Settings`, as keywords that a caller may leave out."""

    sha: str | None
    filter: Filter | None
    fail_on: FailOn
    max_threads: int
    channel: str
    note: str | None
    run: bool
    merge: bool
    policy_from: str | None
    facts: Mapping[str, str | Path]
    record: str | Path | None
    outputs: Mapping[str, str | Path]
    former_bots: Sequence[str]
    dry_run: bool


DEFAULTS = Settings()
