"""A user's pattern matches as it would in `re`, and ends on any line."""

import random
import re

import pytest

from forgeonce.reports.text.linear_matcher import Matcher


def test_the_walk_agrees_with_re():
    chance = random.Random(0)
    atoms = ["a", ":", ".", r"\d", "[^:]", "(?-i:[A-Z])", "(?:a|:1)", "(?:a:+)", r"\ "]
    repeats = ["", "", "*", "+", "?", "+?", "{1,2}", "{2}", "{0,}?"]
    matched = 0
    for _ in range(400):
        parts = [chance.choice(atoms) + chance.choice(repeats) for _ in range(4)]
        source = "(?P<f>{}){}{}(?P<m>{}){}".format(
            *parts[:2], chance.choice(["", "(?!a)", r"\b", "(?<=:)"]), *parts[2:]
        )
        matcher = Matcher(source, re.I)
        for _ in range(30):
            line = "".join(chance.choices("aA:1 ", k=chance.randrange(7)))
            match = re.fullmatch(source, line, re.I)
            assert matcher.walk(line) == (match and match.groupdict()), (source, line)
            matched += bool(match)
    assert matched > 300


@pytest.mark.parametrize(
    ("pattern", "good", "odd"),
    [
        ("%f: %o: %s: line %l: %m", "a.c: m: s: line 3: no", "a: " * 1300),
        ("%f %.%# %.%# %.%# (%l) %m", "a.c x y z (3) no", "a " * 2000),
        ("%f:%l:%.%#a%.%#a%.%#a%.%#!%m", "a.c:3:aaa!no", "b:x" + "a" * 4000),
        (r"%\(a%#%\)%#!%f:%l: %m", "aa!a.c:3: no", "a" * 4000),
    ],
    ids=["colons", "spaces", "letters", "nested"],
)
def test_an_odd_line_does_not_stall_a_pattern(pattern, good, odd, read):
    (f,) = read(f"{odd}\n{good}\n", patterns=[pattern]).findings
    assert (f.path, f.line, f.message) == ("a.c", 3, "no")


def test_a_line_with_many_separators_is_still_read(read):
    message = "x: " * 500 + "y"
    (f,) = read(f"a.c: m: s: line 3: {message}\n", patterns=["%f: %o: %s: line %l: %m"]).findings
    assert (f.path, f.line, f.message) == ("a.c", 3, message)


def test_reviewdogs_repeat_and_a_file_that_is_only_words(read):
    patterns = [r"%-G%\d\+ files%.%#", "%f: %m"]
    found = read("12 files.txt: done\nTotal time: 3 s\nmy a.c: no\n", patterns=patterns).findings
    assert [f.path for f in found] == ["my a.c"]
