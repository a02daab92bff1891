"""Gitea's syntax: regular expressions, with `!` to negate one. Every line that matches counts.

https://docs.gitea.com/usage/code-owners
"""

import re
from contextlib import suppress

from forgeonce.extras import import_extra
from forgeonce.forges.codeowners import OwnersOf, words
from forgeonce.forges.records import Owners

_BEFORE_COMMENT = re.compile(r"(?:\\.|[^#\\])*+")


def read(text: str) -> OwnersOf:
    re2 = import_extra("policy", "re2")  # It has Go's syntax, and no pattern makes it slow.
    options, entries = re2.Options(), []
    options.log_errors = False
    for line in text.split("\n"):
        code = _BEFORE_COMMENT.findall(line)[0]
        pattern, *names = [re.sub(r"\\(.)", r"\1", word) for word in words(code)] or [""]
        with suppress(re2.error):
            if names:
                expression = re2.compile(f"^{pattern.removeprefix('!').removeprefix('/')}$", options)
                entries.append((expression, pattern.startswith("!"), Owners(tuple(names))))
    return lambda path: tuple(
        dict.fromkeys(
            owners for expression, negated, owners in entries if bool(expression.search(path)) != negated
        )
    )
