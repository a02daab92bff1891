"""Two files that keep changing, and a linter that knows which finding is which.

Each finding's link names it, and the push that it was seen in. A link is shown in a thread but is no part of
the product's identity, so the campaign can tell what a thread is about without reading its marker.
"""

import json
import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from forgeonce import Finding, Report

PATH = "shop/cart.py"
"""Always part of the change. The other file is renamed now and then."""
_LINK = re.compile(r"https://lint\.invalid/(\w)/(\d+)/(\d+)/(\d+)/(\d+)")


class Flaw(NamedTuple):
    name: str  # In the message.
    edition: int  # Flaws of one name and edition are twins: they have the same line of text.
    function: int
    turn: int  # Among identical lines in a row.

    def __repr__(self):
        return f"{self.name}{self.edition}@{self.function}.{self.turn}"

    @property
    def text(self):
        return self[:2]

    @property
    def row(self):
        return self[:3]


def flaws_in(text):
    """Each flaw that a text links to, with the number of its push."""
    return [(Flaw(name, *map(int, rest)), int(push)) for name, *rest, push in _LINK.findall(text)]


@dataclass(frozen=True)
class Function:
    number: int
    name: str
    edition: int = 0
    lines: int = 1
    file: int = 0


class Code:
    """One push. Where it is `cramped`, a flagged line has no neighbours of its own on one side or both."""

    def __init__(self, push, functions, cramped, paths, indent):
        self.push, self.sha, self.flaws, self.files = push, None, {}, {}
        for file, path in enumerate(paths):
            lines = ["# Padding"] * (push % 3)
            for function in (function for function in functions if function.file == file):
                lines.append(f"def use_{function.number}():")
                for turn in range(function.lines):
                    lines.append(f"{indent}bad({function.name}, {function.edition})")
                    self.flaws[Flaw(function.name, function.edition, function.number, turn)] = (
                        path,
                        len(lines),
                    )
                lines += [""] if cramped else [f"{indent}return {function.number}", ""]
            self.files[path] = "\n".join([*lines, "END = 1", f"# Push {push}", ""])

    def __str__(self):
        return f"push {self.push} {self.flaws}"

    def report(self):
        findings = (
            Finding("lint", "B1", path, line, "error", f"Found {flaw.name} here", rule_url=self._link(flaw))
            for flaw, (path, line) in self.flaws.items()
        )
        return Report("lint", tuple(findings))

    def rdjson(self):
        diagnostics = [
            {
                "message": finding.message,
                "severity": "ERROR",
                "code": {"value": finding.rule, "url": finding.rule_url},
                "location": {"path": finding.path, "range": {"start": {"line": finding.line}}},
            }
            for finding in self.report().findings
        ]
        return json.dumps({"source": {"name": "lint"}, "diagnostics": diagnostics})

    def _link(self, flaw):
        return "https://lint.invalid/" + "/".join(map(str, (*flaw, self.push)))


class Author:
    """Adds, fixes, edits, moves, copies and brings back flagged lines; renames and re-indents files."""

    def __init__(self, cramped):
        self.cramped, self.pushes = cramped, []
        self._functions, self._removed = [Function(0, "a"), Function(1, "b", file=1)], []
        self._paths, self._indent = [PATH, "shop/till.py"], "    "

    def write(self, rng):
        for _ in range(rng.randint(0, 3)):
            self._change(rng)
        if rng.random() < 0.2:
            self._paths[1] = rng.choice(("shop/till.py", "shop/counter.py", "desk/till.py"))
        if rng.random() < 0.1:
            self._indent = rng.choice(("  ", "    ", "\t"))
        self.pushes.append(Code(len(self.pushes), self._functions, self.cramped, self._paths, self._indent))
        return self.pushes[-1]

    def _change(self, rng):
        functions, number = self._functions, len(self._functions) + len(self._removed)
        what = rng.choice(("add", "twin", "restore", "restore", "fix", "fix", "fix", "edit", "move", "move"))
        if not functions or (what in ("add", "twin", "restore") and len(functions) < 5):
            if what == "restore" and self._removed:
                new = self._removed.pop()
            elif what == "twin" and functions:
                new = replace(rng.choice(functions), number=number, lines=1)
            else:
                new = Function(number, rng.choice("abcdefgh"), file=rng.randrange(2))
            functions.insert(rng.randint(0, len(functions)), new)
            return
        at = rng.randrange(len(functions))
        old = functions.pop(at)
        if what == "move":
            functions.insert(rng.randint(0, len(functions)), replace(old, file=rng.randrange(2)))
        elif what == "edit" and self.cramped and rng.random() < 0.5:
            functions.insert(at, replace(old, lines=3 - old.lines))
        elif what == "edit":
            functions.insert(at, replace(old, edition=1 - old.edition))
        else:
            self._removed.append(old)
