"""What the user chose for a review. The command's options and `publish_review`'s keywords both end here."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, get_args

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.model import FailOn, Filter


class Settings(Struct, frozen=True, kw_only=True):
    """Each default is written here and nowhere else."""

    sha: str | None = None
    """The judged commit. Null judges the current head."""
    filter: Filter = "added"
    fail_on: FailOn = "none"
    max_threads: int = 50
    channel: str = "forgeonce"
    note: str | None = None
    merge: bool = False
    policy_from: str | None = None
    record: str | Path | None = None
    former_bots: Sequence[str] = ()
    dry_run: bool = False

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


class Choices(TypedDict, total=False):
    """The fields of `Settings`, as keywords that a caller may leave out."""

    sha: str | None
    filter: Filter
    fail_on: FailOn
    max_threads: int
    channel: str
    note: str | None
    merge: bool
    policy_from: str | None
    record: str | Path | None
    former_bots: Sequence[str]
    dry_run: bool


DEFAULTS = Settings()
