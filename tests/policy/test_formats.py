import json
import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from forgeonce.documents import format_of, parse
from forgeonce.documents.shape import line_of
from forgeonce.documents.tree import MAX_BYTES, Unreadable
from forgeonce.policy.changes.fields import Differ


def read(text, format="yaml"):
    return parse(text if isinstance(text, bytes) else text.encode(), format)


def changed(old, new, format="yaml"):
    def own(change):
        yield from [f"{change.kind} {change.pointer}"] * change.own
        for inner in change.below:
            yield from own(inner)

    found = Differ([]).documents(read(old, format), read(new, format))
    return [change.label + text for change in found for text in own(change)]


@pytest.mark.parametrize(
    ("path", "format"),
    [("a.yml", "yaml"), ("a/B.YAML", "yaml"), (".a.json", "json"), ("json", None), ("a.toml/b", None)],
)
def test_the_suffix_names_the_format(path, format):
    assert format_of(path) == format


def test_yaml_has_the_types_of_version_1_2():
    [node] = read(
        "[no, on, 1_000, 1:30, 2024-01-02, 0o17, 0x1F, -3, 1e3, .5, -.inf, ~, True, '1', !!str 2, 012]"
    )
    expected = ["no", "on", "1_000", "1:30", "2024-01-02", 15, 31, -3, 1e3, 0.5, float("-inf"), None, True]
    assert repr(node.value) == repr([*expected, "1", "2", "012"])


@pytest.mark.parametrize(
    ("format", "old", "new"),
    [
        ("yaml", "a: 1\nb: [x, z]\n", "# note\n---\nb:\n  - 'x'\n  - \"z\"\na:   1\n"),
        ("yaml", "a: |\n  one\n  two\n", 'a: "one\\ntwo\\n"'),
        ("yaml", "a: {x: 1}\nb: {x: 1}\n", "a: &same {x: 1}\nb: *same\n"),
        ("yaml", "a: 16\nb: 1.50\nc: ~\nd: true\n", "a: 0x10\nb: 1.5\nc:\nd: TRUE\n"),
        ("yaml", "a: |\n  one\n", "\ufeffa: |\r\n  one\r\n"),
        ("yaml", "a: .nan\n", "a: .NaN\n"),
        ("json", '{"a": [1, 2.0E+3], "é": "/"}', '\ufeff{\r\n "\\u00e9": "\\/",\r\n "a": [1, 2000.0]}'),
        ("toml", "a = {b = 1_000, c = 'x'}\n", '\ufeff[a]\r\nc = "x" # note\r\nb = 1000\r\n'),
    ],
)
def test_reformatting_is_no_change(format, old, new):
    assert changed(old, new, format) == []


@pytest.mark.parametrize(
    ("format", "old", "new"),
    [
        *[("yaml", f"a: {old}", f"a: {new}") for old, new in [
            ("12", '"12"'), ("1", "true"), ("0", "false"), ("1", "1.0"), ("null", "''"), ("[]", "{}"),
            ("9007199254740992", "9007199254740993"), ("0.1", "0.10000000000000000001"), ("1e400", "1e500"),
            ("x", "!env x"), ("!a x", "!b x"), ("{}", "!set {}"), ('"a"', '"a\\0b"'),
            # The same in 1.2, and not to a program that reads 1.1.
            ("'no'", "no"), ("10", "010"), ("'1:30'", "1:30"), ("1000.0", "1e3"), ("'<<'", "<<"),
        ]],
        ("json", '{"a": 1}', '{"a": true}'),
        ("json", '{"a": 1}', '{"a": 1.0}'),
        ("toml", "a = 2024-01-02", 'a = "2024-01-02"'),
        ("toml", "a = 0.1", "a = 0.10000000000000000001"),
    ],
)  # fmt: skip
def test_a_change_of_type_or_of_any_digit_is_one(format, old, new):
    assert changed(old, new, format) == ["modify /a"]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("80: x", "'80': x", ["modify /80"]),
        ("a/b~: 1", "a/b~: 2", ["modify /a~1b~0"]),
        ("a: {}", "a: {b: {c: 1, d: []}}", ["add /a/b/c", "add /a/b/d"]),
        ("a: 1", "a: {b: 1}", ["modify /a", "add /a/b"]),
        ("a: [x]", "a: {'0': x}", ["modify /a"]),
        ("a: 1", "a: 1\nb: !import {c: 1}", ["add /b", "add /b/c"]),
        ("a: &x 1\nb: *x", "a: &x 2\nb: *x", ["modify /a", "modify /b"]),
        ("a: &x 1\nc: 2\nb: *x", "a: &x 1\nc: &x 2\nb: *x", ["modify /b"]),
        ("d: &d {p: 1}\na: {<<: *d}", "d: &d {p: 2}\na: {<<: *d}", ["modify /d/p", "modify /a/p"]),
        ("a: {<<: [{p: 1}, {p: 2}]}", "a: {<<: [{p: 2}, {p: 1}]}", ["modify /a/p"]),
        ("a: {p: 1}", "a: {<<: {p: 1}}", ["modify /a"]),
        ("a: {<<: {p: 1}}", "a: {'<<': {p: 1}}", ["modify /a", "add /a/<</p", "delete /a/p"]),
        ("a: 1", "a: 1\n---\na: 2", ["#1add ", "#1add /a"]),
        ("a: 1", "---\n---\na: 1", ["modify ", "delete /a", "#1add ", "#1add /a"]),
    ],
)
def test_yaml_structure_hides_nothing(old, new, expected):
    assert changed(old, new) == expected


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))
DEEP_ALIASES = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 70))
UNREADABLE = [
    ("yaml", "a: 1\nb: 2\na: 3", "line 3: duplicate key 'a'"),
    ("yaml", "1: a\n'1': b", "duplicate key"),
    ("yaml", "{<<: {a: 1}, <<: {b: 1}}", "duplicate key '<<'"),
    ("yaml", "a: 1\n<<: {a: 2}", "parsers disagree on 'a'"),
    ("yaml", "a: 1\n!!merge x: {a: 2}", "parsers disagree on 'a'"),
    ("yaml", "<<: 1", "needs a mapping"),
    *[("yaml", f"a: 1\n# note{mark}b: 2", "line 2: parsers disagree") for mark in "\r\x85\u2028\u2029\ufeff"],
    ("yaml", "%YAML 1.1\n---\na: no", "version other than 1.2"),
    ("yaml", "a: &x [*x]", "no finished anchor"),
    ("yaml", "a: &x 1\n---\nb: *x", "no finished anchor"),
    ("yaml", "? [a]\n: 1", "not a simple value"),
    ("yaml", "a: [1\nb: 2", "line 2"),
    ("yaml", "a: \0", "control characters"),
    ("yaml", 'a: "\\ud800"', "line 1"),
    ("yaml", b"a: \xff", "UTF-8"),
    ("yaml", BOMB, "aliases"),
    ("yaml", DEEP_ALIASES, "nested"),
    ("yaml", "[" * 100_000, "nest"),
    ("yaml", "a: " + "9" * 5000, "too large"),
    ("yaml", "a: 0x" + "f" * 5000, "too large"),
    ("yaml", "a: 1e" + "9" * 30, "too large"),
    ("yaml", "#" * (MAX_BYTES + 1), "larger than"),
    ("json", '{"a": 1,\n"\\u0061": 2}', "line 2: duplicate key 'a'"),
    ("json", '{"a": NaN}', "not JSON"),
    ("json", '{"a": 1} {"a": 2}', "Extra data"),
    ("json", '["\\ud800"]', "UTF-8"),
    ("json", "", "line 1"),
    ("json", "[" * 100 + "]" * 100, "nested"),
    ("json", "[" * 100_000, "nested"),
    ("toml", "a = 1\na = 2\n", "line 2"),
    ("toml", "a." * 100_000 + "a = 1", "nested"),
    ("toml", "a = " + "[" * 100 + "]" * 100, "nested"),
]


@pytest.mark.parametrize(("format", "text", "reason"), UNREADABLE, ids=range(len(UNREADABLE)))
def test_what_is_invalid_ambiguous_or_too_large_is_refused(format, text, reason):
    with pytest.raises(Unreadable, match=reason):
        read(text, format)


TOML = """\
title = '''
[not.a.table]
'''
a.b = 1
[[fruit]]
name = "apple"
[[fruit.kind]]
name = "red"
[[fruit]]
"the name" = [
  1, # one
  {x = 2},
]
[fruit.skin]
colour = "green"
"""


@pytest.mark.parametrize(
    ("format", "text", "lines"),
    [
        ("yaml", "# x\na:\n  b:\n    - 1\n    - c: 2\n", {("a",): 2, ("a", "b"): 3, ("a", "b", 1, "c"): 5}),
        ("yaml", "d: &d\n  p: 1\na:\n  <<: *d\nb: *d\n", {("a", "p"): 2, ("b",): 5}),
        (
            "json",
            '{\r\n"a": "\\"[\\n",\r\n"b": [1E+3,\r\n{"c": 2}]}',
            {("a",): 2, ("b", 0): 3, ("b", 1, "c"): 4},
        ),
        ("toml", TOML, {("a", "b"): 4, ("fruit", 0, "kind", 0, "name"): 8, ("fruit", 1): 9}),
        ("toml", TOML, {("fruit", 1, "the name", 1, "x"): 12, ("fruit", 1, "skin", "colour"): 15}),
        ("toml", "".join(f"k{n} = {n}\n" for n in range(1000)), {("k999",): 1000}),
    ],
    ids=range(6),
)
def test_fields_know_their_lines(format, text, lines):
    [root] = read(text, format)
    assert {path: line_of(root, *path) for path in lines} == lines


def test_toml_values_are_the_standard_librarys():
    assert read(TOML, "toml")[0].value == tomllib.loads(TOML)


_TEXT = st.text(st.characters(codec="utf-8"), max_size=6)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
    max_leaves=8,
)


@given(VALUES)
def test_what_libraries_write_is_read_back(value):
    assert repr(read(json.dumps(value, indent=1), "json")[0].value) == repr(value)
    assert repr(read(yaml.safe_dump(value, sort_keys=False))[0].value) == repr(value)


@given(VALUES, VALUES)
def test_there_is_a_change_exactly_when_the_values_differ(old, new):
    one, other = (json.dumps(value, sort_keys=True).replace("-0.0", "0.0") for value in (old, new))
    assert bool(changed(one, other, "json")) == (one != other)


@given(st.sampled_from(["yaml", "json", "toml"]), st.text("a1.-:=,#&*!<?|>'\"[]{} \n\\", max_size=24))
def test_any_text_is_read_or_refused(format, text):
    try:
        assert read(text, format)
    except Unreadable as error:
        assert error.reason
