"""Which findings a change introduces."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forgeonce import Finding
from forgeonce.matching import Version, introduced

RUN = "def run(cmd):\n    log(cmd)\n    bad(cmd)\n    return cmd\n"
OTHER = "def other(n):\n    total = n + 1\n    return total\n"
HANDLER = "def handle(request):\n    cmd = request.args\n    bad(cmd)\n    return cmd\n"
FILLER = "".join(f"value_{n} = {n}\n" for n in range(20))


def version(files):
    files = {"a.py": files} if isinstance(files, str) else files
    findings = [
        Finding("lint", "B1", path, number, None, "Bad call", found.start() + 1)
        for path, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for found in re.finditer(r"\bbad\b", line)
    ]
    return Version(findings, files)


def new(before, after):
    return [f"{f.path}:{f.line}" for f in introduced(version(before), version(after))]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(RUN, OTHER + RUN, id="shifted"),
        pytest.param(RUN, RUN.replace("    ", "\t"), id="re-indented"),
        pytest.param(RUN, RUN.replace("\n", "\r\n"), id="other line endings"),
        pytest.param("bad(1)\n", "\ufeffbad(1)\n", id="a byte order mark"),
        pytest.param(RUN, RUN.replace("    bad(cmd)", "    if cmd:\n        bad(cmd)"), id="put under an if"),
        pytest.param(RUN, "class A:\n" + re.sub("(?m)^(?=.)", "    ", RUN), id="put in a class"),
        pytest.param(RUN, RUN.replace("run", "go"), id="its function is renamed"),
        pytest.param(RUN, "def run(cmd):\n    a = 1\n    bad(cmd)\n    b = 2\n", id="all else is edited"),
        pytest.param("a = 1\nbad(1)\nb = 2\n", "a = 1\nc = 3\nbad(1)\nd = 4\nb = 2\n", id="hemmed in"),
        pytest.param("x = bad( 'a',1 );\n", 'x = bad("a", 1)\n', id="other spaces and quotes"),
        pytest.param("x = bad(one, two)\ny = 1\n", "x = bad(\n    one,\n    two,\n)\ny = 1\n", id="split"),
        pytest.param("x = f(one, bad)\ny = 1\n", "x = f(\n    one,\n    bad,\n)\ny = 1\n", id="split off"),
        pytest.param("x = f(\n    one,\n    bad,\n)\ny = 1\n", "x = f(one, bad)\ny = 1\n", id="joined"),
        pytest.param("a.b(x => bad).c();\n" * 2, "a.b((x) => bad)\n  .c();\n" * 2, id="twin chains"),
        pytest.param({"a.py": FILLER + "bad(1)\n"}, {"b.py": FILLER + "z = 1\nbad(1)\n"}, id="renamed"),
        pytest.param({"a.py": RUN + OTHER}, {"a.py": OTHER, "b.py": FILLER + RUN}, id="moved"),
        pytest.param(
            {"a.py": RUN + OTHER},
            {"a.py": OTHER, "b.py": FILLER + RUN.replace("log", "note")},
            id="moved and edited",
        ),
        pytest.param(
            {"a.py": f"{FILLER}@bad(1)\n{OTHER}"},
            {"a.py": FILLER, "b.py": f"import a\nimport b\nimport c\n@bad(1)\n{OTHER}"},
            id="a decorator that moved with its function",
        ),
    ],
)
def test_old(before, after):
    assert len(version(after).findings) == len(version(before).findings) > 0
    assert new(before, after) == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        pytest.param(RUN, RUN.replace("bad(cmd)", "bad(cmd, 1)"), ["a.py:3"], id="another argument"),
        pytest.param(RUN, RUN.replace("bad(cmd)", "bad(\n        cmd, 1)"), ["a.py:3"], id="and split"),
        pytest.param('bad("cmd")\n', "bad(cmd)\n", ["a.py:1"], id="no longer a literal"),
        pytest.param('bad("rm /a")\n', 'bad("rm / a")\n', ["a.py:1"], id="a space in a string"),
        pytest.param("bad(f)\n", "bad(f())\n", ["a.py:1"], id="now a call"),
        pytest.param("bad((a + b) * c)\n", "bad(a + b * c)\n", ["a.py:1"], id="other arithmetic"),
        pytest.param(RUN, RUN.replace("run", "go") + RUN, ["a.py:3"], id="a copy above"),
        pytest.param(RUN, RUN + RUN.replace("run", "go"), ["a.py:7"], id="a copy below"),
        pytest.param(RUN, RUN + RUN, ["a.py:7"], id="a copy of the same name"),
        pytest.param(
            RUN, {"0.py": RUN, "a.py": RUN.replace("log", "note")}, ["0.py:3"], id="a copy elsewhere"
        ),
        pytest.param(RUN, RUN.replace("bad(cmd)", "bad(cmd)\n    bad(cmd)"), ["a.py:4"], id="doubled"),
        pytest.param(RUN + OTHER, HANDLER + OTHER, ["a.py:3"], id="the same line in other code"),
        pytest.param({"a.py": RUN}, {"b.py": HANDLER}, ["b.py:3"], id="and in another file"),
        pytest.param(
            {"a.py": "bad(1)\n"}, {"b.py": FILLER + "bad(1)\n"}, ["b.py:21"], id="at the top of one"
        ),
    ],
)
def test_new(before, after, expected):
    assert new(before, after) == expected


@pytest.mark.parametrize(
    ("text", "is_old"),
    [("import a\nimport b\nimport c\n", True), ("import c\n", True), ("import d\nimport c\n", False)],
    ids=["a line above it", "the first line gone", "the first line changed"],
)
def test_a_finding_on_the_whole_file_that_a_tool_puts_on_its_first_line(text, is_old):
    found = [Finding("pylint", "C0114", "a.py", 1, None, "Missing module docstring")]
    before, after = Version(found, {"a.py": "import b\nimport c\n"}), Version(found, {"a.py": text})
    assert introduced(before, after) == ([] if is_old else found)


@pytest.mark.parametrize(
    ("message", "is_old"),
    [
        ("Too complex ({} > 10)", True),
        ("Already defined on line {}.", True),
        ("Has {} arguments, and may have 5.", True),
        ("CVE-2019-{}", False),
        ("Connects to db.example.com:{}", False),
        ("Unused variable x{}", False),
        ("Version 1.2.{} is withdrawn", False),
    ],
)
@pytest.mark.parametrize("files", [{}, {"a.py": RUN}], ids=["unchanged", "changed"])
def test_a_number_in_the_message(message, is_old, files):
    before, after = (
        Version([Finding("t", "R", "a.py", 1, None, message.format(n))], files) for n in (11, 14)
    )
    assert introduced(before, after) == ([] if is_old else after.findings)


@pytest.mark.parametrize(
    "messages",
    [
        ("dir is not assigned.", "dir is not assigned (did you mean 'dirs'?)."),
        ('"A" has no attribute "x"; maybe "y"?', '"A" has no attribute "x"; maybe "y" or "z"?'),
    ],
)
@pytest.mark.parametrize("files", [{}, {"a.py": RUN}], ids=["unchanged", "changed"])
def test_a_guess_at_what_was_meant_makes_no_finding_new(messages, files):
    before, after = (Version([Finding("t", "R", "a.py", 1, None, said)], files) for said in messages)
    assert introduced(before, after) == []


def test_a_finding_in_a_file_that_did_not_change_is_new_if_the_base_lacked_it():
    old, fresh = (Finding("mypy", "call-arg", "caller.py", line, None, "Missing argument") for line in (3, 9))
    assert introduced(Version([old], {"a.py": RUN}), Version([old, fresh], {"a.py": OTHER})) == [fresh]


def test_a_finding_on_a_whole_file_follows_its_file():
    def whole(path, text):
        return Version([Finding("t", "R", path, None, None, f"{path} has no licence")], {path: text})

    assert introduced(whole("a.py", FILLER), whole("a.py", RUN)) == []
    assert introduced(whole("a.py", FILLER), whole("b.py", FILLER + "more = 1\n")) == []
    assert len(introduced(whole("a.py", FILLER), whole("b.py", RUN))) == 1


LINES = st.lists(st.sampled_from(["def f():", "    bad(x)", "bad(x)", "", "    y = 1", "}", "# c", "  g("]))


@settings(max_examples=150)
@given(LINES, LINES)
def test_no_more_are_old_than_the_base_had(one, other):
    before, after = version("\n".join(one)), version("\n".join(other))
    assert len(after.findings) - len(introduced(before, after)) <= len(before.findings)
    assert introduced(before, version("\n\n" + "\n".join(one))) == []
