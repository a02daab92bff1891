"""Gitea's syntax: regular expressions, with `!` to negate one. Every line that matches counts.

https://docs.gitea.com/usage/code-owners
"""

import re
import warnings
from contextlib import suppress

from forgeonce.forges.codeowners import OwnersOf, words
from forgeonce.forges.records import Owners

_BEFORE_COMMENT = re.compile(r"(?:\\.|[^#\\])*+")


def read(text: str) -> OwnersOf:
    entries = []
    for line in text.split("\n"):
        code = _BEFORE_COMMENT.findall(line)[0]
        pattern, *names = [re.sub(r"\\(.)", r"\1", word) for word in words(code)] or [""]
        # Python warns of what it would read otherwise than Go does, such as [[:alpha:]].
        with (
            suppress(re.error, Warning, OverflowError, RecursionError),
            warnings.catch_warnings(action="error"),
        ):
            if names:
                expression = re.compile(f"^{pattern.removeprefix('!').removeprefix('/')}\\Z", re.ASCII)
                entries.append((expression, pattern.startswith("!"), Owners(tuple(names))))
    return lambda path: tuple(
        dict.fromkeys(
            owners for expression, negated, owners in entries if bool(expression.search(path)) != negated
        )
    )
