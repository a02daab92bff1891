"""GitHub's syntax: patterns much as in .gitignore, of which the last that matches decides.

https://docs.github.com/repositories/managing-your-repositorys-settings-and-features/customizing-your-repository/about-code-owners
"""

import re
from collections.abc import Callable
from itertools import takewhile

from forgeonce.forges.codeowners import OwnersOf, glob_test, words
from forgeonce.forges.records import Owners

_MAX_BYTES = 3_000_000
"""GitHub does not load a larger one."""
_OWNER = re.compile(r"@[\w.-]+(?:/[\w.-]+)?|[^@]+@[^@]+")


def read(text: str) -> OwnersOf:
    entries = []
    for line in text.removeprefix("\ufeff").split("\n") if len(text.encode()) < _MAX_BYTES else ():
        pattern, *names = list(takewhile(lambda word: word[0] != "#", words(line))) or [""]
        if pattern.strip("/") and not pattern.startswith(("!", "\\#")) and all(map(_OWNER.fullmatch, names)):
            entries.append((_test(pattern), (Owners(tuple(names)),) if names else ()))
    return lambda path: next((owners for matches, owners in reversed(entries) if matches(path)), ())


def _test(pattern: str) -> Callable[[str], bool]:
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    glob = anywhere + re.sub(r"\\.|\[", lambda found: "\\" + found[0][-1], pattern.strip("/"))
    if pattern.endswith("/"):
        return glob_test(f"{glob}/**/*")
    # Unlike in .gitignore, `docs/*` leaves out what is nested further.
    return glob_test(glob) if pattern.endswith("/*") else glob_test(glob, f"{glob}/**/*")
