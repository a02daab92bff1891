"""HCL and JSON5: what is read, what is refused, and that no edit is approved unseen."""

import json
import random
import subprocess

import pytest
from harness import npm
from harness.policies import judged, policy, rule
from harness.tools import program

from forgeonce.documents import comments_in, format_of, parse
from forgeonce.documents.shape import line_of
from forgeonce.documents.tree import MAX_BYTES, Unreadable

TERRAFORM = """\
# The network.
module "vpc" {
  version = "5.1.0" // Pinned.
  zones   = ["a", "b#c"]
  size    = -1.5e1
  tags = {
    team : "shop", "cost centre" = 12
    80 = null
  }
  script = <<-END
    echo $${HOME}

      done
    END
  /* Two
     rules. */
  rule { open = true }
  rule {}
}
"""
RENOVATE = """\
// Shared.
{
  extends: ['a', "b//c",], /* Why. */ $max: 0x10,
  half: +.5, text: 'one \\
two\\x21',
  'last': null,
}
"""


def read(text, format):
    [root] = parse(text.encode(), format)
    return root


def test_suffixes():
    paths = ["a.tf", "a.auto.tfvars", ".terraform.lock.hcl", "a.json5", "a.tf.json"]
    assert list(map(format_of, paths)) == ["hcl", "hcl", "hcl", "json5", "json"]


def test_hcl_values_lines_and_comments():
    root = read(TERRAFORM, "hcl")
    body = {
        "version": "5.1.0",
        "zones": ["a", "b#c"],
        "size": -15.0,
        "tags": {"team": "shop", "cost centre": 12, "80": None},
        "script": "echo ${HOME}\n\n  done\n",
        "rule": [{"open": True}, {}],
    }
    assert root.value == {"module": {"vpc": [body]}}
    places = [("version",), ("tags", "80"), ("rule", 1)]
    assert [line_of(root, "module", "vpc", 0, *place) for place in places] == [3, 8, 18]
    found = [(each.line, each.text, each.subject) for each in comments_in(TERRAFORM.encode(), "hcl")]
    assert found == [
        (1, "# The network.", 2),
        (3, "// Pinned.", 3),
        (15, "/* Two", 17),
        (16, "     rules. */", 17),
    ]


def test_an_hcl_number_needs_no_decimal_point_before_its_exponent():
    text = 'a = [1e3, -2E+2, 25e-1]\nb-1e3 = "1e3" # 1e3\nc = <<E\n1e3\nE\n'
    assert read(text, "hcl").value == {"a": [1000.0, -200.0, 2.5], "b-1e3": "1e3", "c": "1e3\n"}
    assert [each.text for each in comments_in(text.encode(), "hcl")] == ["# 1e3"]


def test_hcl_blocks_of_one_type_may_differ_in_their_number_of_labels():
    root = read('include { a = 1 }\ninclude "root" { a = 2 }\ninclude { a = 3 }\n', "hcl")
    assert root.value == {"include": {"0": {"a": 1}, "1": {"a": 3}, "root": [{"a": 2}]}}


def test_json5_values_lines_and_comments():
    root = read(RENOVATE, "json5")
    assert root.value == {"extends": ["a", "b//c"], "$max": 16, "half": 0.5, "text": "one two!", "last": None}
    assert [line_of(root, key) for key in root.value] == [3, 3, 4, 4, 6]
    found = [(each.line, each.text, each.alone) for each in comments_in(RENOVATE.encode(), "json5")]
    assert found == [(1, "// Shared.", True), (3, "/* Why. */", False)]


@pytest.mark.parametrize(
    "expression",
    ["var.acl", '"${var.acl}"', '"a%{ if b }c%{ endif }"', 'lower("PUBLIC")', "1 + 1", '("x")', "[var.acl]",
     '{ (var.key) = 1 }', "[for a in b : a]", "<<E\n${var.acl}\nE", 'true ? "a" : "b"'],
)  # fmt: skip
def test_an_expression_is_never_taken_for_a_value(expression):
    sides = {"a.tf": 'acl = "private"\n'}, {"a.tf": f"acl = {expression}\n"}
    for require in ("new != 'public'", "document.acl != 'public'"):
        judgement = judged(policy(rule(pointers=["/acl"], require=require)), *sides)
        assert judgement.decision == "REVIEW"
        assert "HCL expression" in judgement.findings[0].message


def test_a_literal_beside_an_expression_is_judged():
    old, new = ({"a.tf": f"a {{\n  size = {size}\n  name = var.name\n}}\n"} for size in (1, 2))
    grows = rule(paths=["*.tf"], pointers=["/a/*/size"], require="new > old")
    assert judged(policy(grows), old, new).decision == "APPROVE"


REFUSED = [
    ("hcl", "a = 1\na = 2", "line 2: duplicate key 'a'"),
    ("hcl", 'a = {"é" = 1, "e\\u0301" = 2}', "duplicate key"),
    ("hcl", "a = 1\na {}", "duplicate key 'a'"),
    ("hcl", 'a {}\na "0" {}', "duplicate key '0'"),
    ("hcl", "a-1e+3 = 1", "not valid HCL"),
    ("hcl", "a = <<E-1e3\nE-111\n", "not valid HCL"),
    ("hcl", "a = 1\nb = [", "not valid HCL"),
    ("hcl", "a = 1 b = 2", "a line must end here"),
    ("hcl", "a = 1 /*\n*/ b = 2", "a line must end here"),
    ("hcl", "a =\n1", "a line cannot end here"),
    ("hcl", "a = {b = 1 c = 2}", "a line must end here"),
    ("hcl", "a { b {} }", "a line must end here"),
    ("hcl", "a =\x0b1", "not valid HCL"),
    ("hcl", "a = <<E\nE\x0c\nb = <<E\nE\n", "heredoc"),
    ("hcl", "# a\rb = 1", "U\\+000D"),
    ("hcl", "a = " + "[" * 65 + "]" * 65, "nested more than 64"),
    ("hcl", "a {\n" * 65 + "}\n" * 65, "nested more than 64"),
    ("hcl", "a" + " b" * 65 + " {}", "nested more than 64"),
    ("hcl", "#" * (2**20 + 1), "larger than 1 MiB"),
    ("json5", " " * (MAX_BYTES + 1), "larger than 4 MiB"),
    ("json5", "{a: 1,\n'\\u0061': 2}", "line 2: duplicate key 'a'"),
    ("json5", "{a: 1,\n\n b 2}", "line 3: not valid JSON5"),
    ("json5", "", "not valid JSON5"),
    ("json5", "{// a\u2028b: 1\n}", "U\\+2028"),
    ("json5", "'\\U00000041'", "parsers disagree"),
    ("json5", "'\\01'", "parsers disagree"),
    ("json5", "{\\u0020: 1}", "needs quotes"),
    ("json5", "[" * 65 + "]" * 65, "nested more than 64"),
    ("json5", "[" * 100_000, "nested more than 64"),
]


@pytest.mark.parametrize(("format", "text", "words"), REFUSED, ids=lambda each: ascii(each)[:30])
def test_what_is_refused(format, text, words):
    with pytest.raises(Unreadable, match=words):
        read(text, format)


# Only `/free` may change, and it does, so that whatever else goes unseen is approved.
ONLY_FREE = policy(rule(paths=["*.{tf,json5}"], pointers=["/free"], comments="ignore"))


def is_approved(name, old, new):
    return judged(ONLY_FREE, {name: old}, {name: new}).decision == "APPROVE"


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("a = x.b", "a = x.c", False),
        ("a = b", 'a = "b"', False),
        ("a = b", 'a = "$${b}"', False),
        ('a = f("b c")', 'a = f("b  c")', False),
        ("a = 0", "a = -0", False),
        ("a = f(1e3)", "a = f(111)", False),
        ("a = 1e3", "a = 1.0e3", True),
        ('a {}\na "b" {}', 'a "b" {}\na {}', False),
        ("a = -0.10000000000000000000000000000001", "a = -0.10000000000000000000000000000002", False),
        ("a {}", "a = [{}]", False),
        ('a "b" {}\na "c" {}', 'a "c" {}\na "b" {}', False),
        ("a = <<E\nb\nE", "a = <<E\r\nb\r\nE", False),
        ("a = <<E\n b\nE", "a = <<-E\n b\nE", False),
        ("a = <<-E\n  b\n  E", 'a = "b\\n"', True),
        ('a "b" { c = 1 }', "a b {\r\n\tc = 1\r\n}", True),
        ("a = {b = 1, c = x}\nd = 1", 'd = 1\na = {\n"c": x\nb = 1,\n}', True),
    ],
)
def test_hcl_layout_is_no_change_and_all_else_is(old, new, same):
    assert is_approved("a.tf", f"free = 1\n{old}\n", f"free = 2\n{new}\n") == same


class Hcl:
    """Draws what a file means, and spells it in any of the ways that the specification makes equal."""

    VALUES = (
        ("1", "01"), ("-1",), ("1.5", "0.15e1"), ("true",), ('"true"',), ("null",), ('"1"', '"\\u0031"'),
        ('"a\\n"', "<<E\na\nE\n", "<<-E\n  a\n  E\n"), ('" a\\n"', "<<E\n a\n E\n"), ('"# a"',),
        ('"$${a}"',), ('"${a}"',), ("a",), ("a.b",), ("f(a)",), ('f("a")',), ("a ? 1 : 2",), ("[]", "[\n]"),
        ("[1, a]", "[1, /* b, */ a,]"), ("[a, 1]",), ("{a = 1}", '{\n"a": 1\n}'), ("{(a) = 1}",),
    )  # fmt: skip

    def __init__(self, seed):
        self.random = random.Random(seed)

    def meaning(self, depth=0):
        draw = self.random
        attributes = {name: draw.choice(self.VALUES) for name in draw.sample("abc", draw.randint(0, 2))}
        blocks = [(draw.choice("xy"), self.meaning(depth + 1)) for _ in range(draw.randint(0, 2 - depth))]
        return attributes, blocks

    def edited(self, meaning):
        attributes, blocks = meaning
        if blocks and self.random.random() < 0.4:
            return attributes, [(blocks[0][0], self.edited(blocks[0][1])), *blocks[1:]]
        name, value = self.random.choice("abc"), self.random.choice(self.VALUES)
        edits = [(attributes | {name: value}, blocks), (attributes, blocks[::-1]), (attributes, blocks[1:])]
        return self.random.choice([meaning, *edits])

    def spelled(self, meaning):
        (attributes, blocks), pick = meaning, self.random.choice
        lines = [
            f"block {pick([label, json.dumps(label)])} {{\n{self.spelled(body)}}}" for label, body in blocks
        ]
        for name, spellings in attributes.items():
            line = f"{name}{pick(['=', ' = ', ' /* = 1 */ = '])}{pick(spellings)}"
            lines.insert(self.random.randint(0, len(lines)), line)
        return "".join(line + pick(["\n", "\n\n", " # a = 1\n", "\n/*\nb = 1\n*/\n"]) for line in lines)


def test_an_hcl_edit_is_approved_exactly_if_the_meaning_stays():
    outcomes = set()
    for seed in range(150):
        hcl = Hcl(seed)
        before = hcl.meaning()
        after = hcl.edited(before)
        old, new = f"free = 1\n{hcl.spelled(before)}", f"free = 2\n{hcl.spelled(after)}"
        assert is_approved("a.tf", old, new) == (before == after), (old, new)
        outcomes.add(before == after)
    assert outcomes == {True, False}


READ_WITH_JSON5 = """
const exact = (_, value) => typeof value == "number" ? [typeof value, String(value), 1 / value > 0] : value;
const JSON5 = require(process.argv[1]);
const read = text => { try { return JSON.stringify(JSON5.parse(text), exact) } catch { return "0" } };
console.log(`[${JSON.parse(require("fs").readFileSync(0, "utf8")).map(read)}]`);
"""


def test_no_json5_edit_that_the_reference_parser_sees_is_approved():
    draw, rest = (
        random.Random(5),
        RENOVATE.replace("null", "[-0, 1e3, '\\0', {\\u0061: true}]").split("{", 1)[1],
    )
    bits = [*"\"'\\{}[]:,./*+- \n\r01exU\u2028\xa0\ufeff", "/*", "*/", "//", "\\\n", "a: 1,", ""]
    edits = []
    for at in draw.choices(range(len(rest)), k=400):
        edits.append("{free: 2," + rest[:at] + draw.choice(bits) + rest[at + draw.randint(0, 1) :])
    command = [program("nodejs", "node"), "-e", READ_WITH_JSON5, npm.package("json5", "2.2.3")]
    texts = json.dumps(["{free: 2," + rest, *edits])
    unedited, *readings = json.loads(
        subprocess.run(command, input=texts, capture_output=True, text=True).stdout
    )
    approved = [
        (edit, reading)
        for edit, reading in zip(edits, readings, strict=True)
        if is_approved("a.json5", "{free: 1," + rest, edit)
    ]
    assert len(approved) > 40
    assert [edit for edit, reading in approved if reading != unedited] == []
