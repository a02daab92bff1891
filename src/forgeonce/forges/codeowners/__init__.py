"""CODEOWNERS files.

`sections`, `last_match` and `expressions` each read one syntax, and a forge's `Spec` says which is its own.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Protocol

from forgeonce.forges.records import Owners

OwnersOf = Callable[[str], tuple[Owners, ...]]
"""For a path, each group that must approve a change to it."""
_PLAIN_NAME = re.compile(r"\w[\w.-]*")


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

    compiled = cache(lambda: glob.compile(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX))
    # Of thousands of lines, few concern any one path. A name that all of the patterns spell out rules the
    # others out, before they are compiled.
    shared = set.intersection(*(set(pattern.split("/")) for pattern in patterns))
    name = max(filter(_PLAIN_NAME.fullmatch, sorted(shared)), key=len, default="")
    return lambda path: name in path and compiled().match(path)
