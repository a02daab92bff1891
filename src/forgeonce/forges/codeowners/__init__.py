"""CODEOWNERS files. Each module here reads one syntax, and a forge's `Spec` says which is its own."""

import re
from collections.abc import Callable
from typing import Protocol

from forgeonce.forges.records import Owners

OwnersOf = Callable[[str], tuple[Owners, ...]]
"""For a path, each group that must approve a change to it."""


class Syntax(Protocol):
    """The module that `Spec.codeowners` names."""

    def read(self, text: str) -> OwnersOf:
        """Lines that the forge would pass over are passed over."""


def words(line: str) -> list[str]:
    """A line's words, in which a backslash and the character after it stay together."""
    return re.findall(r"(?:\\.|[^\s\\])+", line)


def glob_test(*patterns: str) -> Callable[[str], bool]:
    """`*` stays within a folder and matches dotfiles, and `**` is any number of folders."""
    from wcmatch import glob

    return glob.compile(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX).match
