"""Each case's entries are those that Vim lists for the same patterns and text."""

import pytest

from forgeonce.errors import InputError

CASES = {
    "one line": (
        ["%f:%l:%c: %m"],
        "noise\nmy dir/a.c:3:7: bad: very\n",
        [("my dir/a.c", 3, 7, None, "bad: very")],
    ),
    "type and number": (
        ["%f(%l) %t%*[a-z] %n: %m"],
        "a.c(3) Warning 12: x\nb.c(4) error 7: y\n",
        [("a.c", 3, None, "warning", "x"), ("b.c", 4, None, "error", "y")],
    ),
    "first match wins": (
        ["%-G%.%#ignored%.%#", "%f:%l: %m"],
        "a.c:1: ignored here\na.c:2: kept\n",
        [("a.c", 2, None, None, "kept")],
    ),
    "pointer": (
        ["%E%f:%l: error: %m", "%-Z%p^", "%-C%.%#"],
        "A.java:2: error: no y\n int f() { y; }\n           ^\nA.java:5: error: no z\nz\n^\n",
        [("A.java", 2, 12, "error", "no y"), ("A.java", 5, 1, "error", "no z")],
    ),
    "place comes later": (
        ["%EError %n", "%Cline %l of %f", "%Ccolumn %c", "%Z%m"],
        "Error 275\nline 42 of a.c\ncolumn 3\n' ' expected\n",
        [("a.c", 42, 3, "error", "' ' expected")],
    ),
    "continued message": (
        ["%W%f:%l: %m", "%C  %m"],
        "a.c:1: one\n  two\n  three\nnoise\n  four\n",
        [("a.c", 1, None, "warning", "one\ntwo\nthree")],
    ),
    "whole lines": (
        ["%+E%f:%l: %.%#", "%+C  %.%#"],
        "a.c:1: one\n  two\n",
        [("a.c", 1, None, "error", "a.c:1: one\n  two")],
    ),
    "an ignored entry takes its continuation along": (
        ["%-Anote %.%#", "%A%f:%l: %m", "%C  %m"],
        "a.c:1: one\nnote this\n  and this\na.c:2: two\n  more\n",
        [("a.c", 1, None, None, "one"), ("a.c", 2, None, None, "two\nmore")],
    ),
    "file stack": (
        ["%-P[%f]", "(%l\\,%c)%*[ ]%t%*[^:]: %m", "%-Q"],
        "[a.c]\n(1,17)  error: no ';'\n\n[b.c]\n(2,2)  warning: unused\n",
        [("a.c", 1, 17, "error", "no ';'"), ("b.c", 2, 2, "warning", "unused")],
    ),
    "folder stack": (
        ["%DEntering '%f'", "%XLeaving '%f'", "%f:%l: %m"],
        "Entering 'lib'\na.c:1: x\nLeaving 'lib'\nb.c:2: y\n",
        [("lib/a.c", 1, None, None, "x"), ("b.c", 2, None, None, "y")],
    ),
    "regular expressions": (
        [r"%\s%#%f:%l:%\d%\+ %[%^ ]%# %\%%(a%\|b%\)%\= 100%% [x] %m"],
        "a.c:1:22 word b 100% [x] hello\n",
        [("a.c", 1, None, None, "hello")],
    ),
    "case is ignored": (["%f:%l: ERROR %m"], "a.c:1: error x\n", [("a.c", 1, None, None, "x")]),
    "sticky": (
        ["%f=%m", "%E%>Error in line %l of %f:", "%Z%m"],
        "Error in line 123 of a.c:\nx=1 is unknown\n",
        [("a.c", 123, None, "error", "x=1 is unknown")],
    ),
    "a list in one option": (
        ["%E%f:%l: %m,%C  %m,%-G%.%#"],
        "a.c:1: one\n  two\nnoise\n",
        [("a.c", 1, None, "error", "one\ntwo")],
    ),
    "a list without prefixes": (
        ["%f:%l:%c: %m,%f:%l: %m"],
        "a.c:1:2: one\na.c:3: two\n",
        [("a.c", 1, 2, None, "one"), ("a.c", 3, None, None, "two")],
    ),
    "traceback": (
        ["%C %.%#", '%A  File "%f"\\, line %l%.%#', r"%Z%[%^ ]%\@=%m"],
        'Traceback (most recent call last):\n  File "a.c", line 89, in f\n    g()\nValueError: no\n',
        [("a.c", 89, None, None, "ValueError: no")],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_patterns_read_as_in_vim(name, read):
    patterns, text, entries = CASES[name]
    findings = read(text, patterns=patterns).findings
    assert [(f.path, f.line, f.column, f.severity, f.message) for f in findings] == entries


def test_a_comma_needs_no_escape(read):
    (finding,) = read("a.js: line 3, col 4, no\n", patterns=["%f: line %l, col %c, %m"]).findings
    assert (finding.path, finding.line, finding.column, finding.message) == ("a.js", 3, 4, "no")


@pytest.mark.parametrize("text", ["cannot load the configuration\n", "error: out of memory\n"])
def test_a_crash_that_the_patterns_pass_over_is_not_clean(text, read):
    with pytest.raises(InputError):
        read(text, patterns=["%f:%l: %m", "%Eerror: %m", "%-G%.%#"])


@pytest.mark.parametrize("pattern", ["%f:%y", "%f %l %l", "%", r"%\(%m", r"%\z%m", "%f%*"])
def test_a_bad_pattern_is_named_even_if_the_report_is_empty(pattern, read):
    with pytest.raises(InputError) as refusal:
        read("", patterns=[pattern])
    assert refusal.value.code == "bad_pattern"
