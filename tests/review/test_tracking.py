"""A thread follows its code through renames and moves, and a dismissal never passes to other code."""

import asyncio
import re
from pathlib import Path

import pytest
from harness.reviewing import Case, is_closed, lint
from harness.world import REVIEWER
from msgspec.structs import replace

from forgeonce import Finding, Report
from forgeonce.forges.memory import BOT, NUMBER, REPO, MemoryForge
from forgeonce.model import ToolRun
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings
from forgeonce.review.tracking.v1_identity import identify

RUN = "def run(cmd):\n    log(cmd)\n    bad(cmd)\n    return cmd\n"
OTHER = "def other(n):\n    total = n + 1\n    return total\n"
TEST = "import os\n\ndef test_run():\n    cmd = 'ls'\n    bad(cmd)\n"
HANDLER = "import os\n\ndef handle(request):\n    cmd = request.args\n    bad(cmd)\n"
FILLER = "".join(f"value_{n} = {n}\n" for n in range(20))

MOVES = {
    "renamed": {"a.py": None, "b.py": RUN + OTHER},
    "renamed and edited": {"a.py": None, "b.py": RUN.replace("log", "note") + OTHER},
    "moved to another file": {"a.py": OTHER, "b.py": FILLER + RUN},
    "re-indented": {"a.py": (RUN + OTHER).replace("    ", "  ")},
    "put under a try": {"a.py": RUN.replace("    bad(cmd)", "    try:\n        bad(cmd)") + OTHER},
    "re-wrapped": {"a.py": RUN.replace("log(cmd)\n    bad", "log(cmd); bad") + OTHER},
    "its function renamed": {"a.py": RUN.replace("run", "go") + OTHER},
}


class Request:
    def __init__(self, files, check=lint, base=()):
        self.forge, self.files, self.check = MemoryForge(dict(base)), dict(base), check
        self.push(files)

    def push(self, files):
        """Returns the places of the new threads."""
        known = set(self.forge.comments)
        self.files = {path: text for path, text in (self.files | files).items() if text is not None}
        self.forge.push(files)
        context = Context(reports=[self.check(self.files)])
        asyncio.run(reconcile(self.forge, REPO, NUMBER, Settings(), context))
        return [f"{c.path}:{c.line}" for c in self.threads() if c.id not in known]

    def threads(self):
        return [comment for comment in self.forge.comments.values() if comment.thread]

    def dismiss(self):
        for thread in self.threads():
            self.forge.update(thread.id, resolved=True)
        return self


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("dismissed", [False, True], ids=["open", "dismissed"])
def test_a_move_writes_no_thread(move, dismissed):
    request = Request({"a.py": RUN + OTHER})
    before = (request.dismiss() if dismissed else request).threads()
    request.push(MOVES[move])
    assert request.threads() == before


def test_a_thread_outlasts_one_move_after_another(world):
    case = Case(world, {"a.py": RUN + OTHER + FILLER})
    case.run()
    (thread,) = case.threads()
    case.pull.resolve(REVIEWER, thread.id)
    for files in (
        {"a.py": None, "b.py": RUN + OTHER + FILLER},
        {"b.py": OTHER + FILLER, "c.py": RUN.replace("    ", "\t")},
    ):
        case.push(files)
        case.run()
        assert [(one.id, one.body) for one in case.threads()] == [(thread.id, thread.body)]
    assert case.writes() == []


@pytest.mark.parametrize(
    ("after", "fresh"),
    [
        ({"a.py": RUN.replace("run", "go") + RUN}, "a.py:3"),
        ({"a.py": RUN + RUN.replace("run", "go")}, "a.py:7"),
        ({"a.py": RUN + RUN}, "a.py:7"),
        ({"0.py": RUN}, "0.py:3"),
    ],
)
def test_a_copy_gets_a_thread_and_leaves_the_original_its_own(after, fresh):
    request = Request({"a.py": RUN}).dismiss()
    assert request.push(after) == [fresh]
    assert request.push({}) == []
    assert [(thread.resolved, is_closed(thread)) for thread in request.threads()] == [
        (True, False),
        (False, False),
    ]


@pytest.mark.parametrize(
    ("after", "fresh"),
    [({"a.py": HANDLER}, "a.py:5"), ({"a.py": None, "b.py": HANDLER}, "b.py:5")],
    ids=["in the same file", "in another"],
)
def test_a_dismissal_in_a_test_does_not_pass_to_a_handler(after, fresh):
    assert Request({"a.py": TEST}).dismiss().push(after) == [fresh]


def test_a_dismissal_does_not_pass_to_the_far_end_of_a_script():
    request = Request({"a.py": "first = 1\nbad(cmd)\n" + FILLER}).dismiss()
    assert request.push({"a.py": "first = 1\n" + FILLER + "bad(cmd)\n"}) == ["a.py:22"]


def on_whole_files(files):
    return Report("lint", tuple(Finding("lint", "W", path, None, None, "Holds a secret") for path in files))


def test_a_dismissal_of_a_whole_file_holds_for_its_content_alone():
    request = Request({"a.py": FILLER}, on_whole_files).dismiss()
    assert request.push({"a.py": None, "b.py": FILLER}) == []
    assert request.push({"b.py": FILLER + "key = 'real'\n"}) == ["b.py:None"]
    assert request.push({}) == []


def counting(files):
    message = f"Has {files['a.py'].count('value')} values"
    return Report("lint", (Finding("lint", "C", "a.py", 1, None, message),))


@pytest.mark.parametrize(("check", "said"), [(on_whole_files, "Holds a secret"), (counting, "Has 21 values")])
def test_an_open_thread_is_brought_up_to_date_so_that_its_dismissal_holds(check, said):
    request = Request({"a.py": FILLER}, check)
    writes = request.forge.writes
    assert request.push({"a.py": FILLER + "value = 'more'\n"}) == []
    (thread,) = request.threads()
    assert (said in thread.body, is_closed(thread), request.forge.writes - writes) == (True, False, 2)
    assert request.dismiss().push({}) == []
    assert request.push({"a.py": FILLER + "value = 'still'\nvalue = 'more'\n"}) != []


def test_a_dismissal_survives_a_new_length_that_indenting_gave_its_line():
    def too_long(files):
        line = files["a.py"].split("\n")[2]
        return Report("lint", (Finding("lint", "E501", "a.py", 3, None, f"Too long ({len(line)} > 8)"),))

    assert Request({"a.py": RUN}, too_long).dismiss().push({"a.py": RUN.replace("    ", "      ")}) == []


@pytest.mark.parametrize(
    "report",
    [
        Report("lint", (Finding("lint", "E999", "b.py", 5, "error", "SyntaxError: invalid syntax"),)),
        Report("lint", (), runs=(ToolRun(doubt="printed nothing"),)),
    ],
    ids=["does not parse", "doubtful"],
)
def test_code_that_moved_out_of_the_linters_sight_is_not_fixed(report):
    request = Request({"a.py": RUN + OTHER})
    request.check = lambda files: report
    request.push({"a.py": OTHER, "b.py": RUN.replace("    ", "  ") + "(\n"})
    assert not is_closed(request.threads()[0])


def test_a_thread_with_a_first_anchor_follows_a_rename():
    stored = Path(__file__).with_name("markers.v1alpha1.txt").read_text().splitlines()[0]

    def unused(files):
        said = "`os` imported on line 1 but unused"
        return Report("ruff", tuple(Finding("ruff", "F401", path, 1, "error", said) for path in files))

    request = Request({}, unused)
    request.forge.add(BOT.id, stored + "\n\nAny text", "shop/cart.py", 1)
    assert request.dismiss().push({"shop/basket.py": "import os\nx = eval(é)\nx = eval(é)\n"}) == []


STAGES = "FROM a AS build\nWORKDIR /src\n{}COPY . .\nFROM a AS live\nWORKDIR /app\n{}CMD run\n"
STEPS = "steps:\n- name: test\n  image: a\n{}- name: deploy\n  image: a\n{}"
CASES = "case $1 in\n test)\n{}  ;;\n live)\n{}  ;;\nesac\n"
BRANCHES = "def f(x):\n    if testing:\n        cmd = 1\n{}" + FILLER.replace("value", "    value") + "{}"
LOGGED = "def {}(x):\n    cmd = {}\n    log(1)\n    log(2)\n    bad(cmd)\n    return 1\n"
NAMESAKE = "import os\ndef run(x):\n    cmd = {}\n    bad(cmd)\n    return {}\n"


def jump(text, line):
    return {"a": text.format(line, "")}, {"a": text.format("", line)}


OTHER_CODE = {
    "another stage": jump(STAGES, "RUN bad(cmd)\n"),
    "another step": jump(STEPS, "  run: bad(cmd)\n"),
    "another case": jump(CASES, "  bad(cmd)\n"),
    "another branch": jump(BRANCHES, "        bad(cmd)\n"),
    "a script": (
        {"a": "go = 1\ncmd = 1\nbad(cmd)\nend()\n"},
        {"a": "go = 1\nend()\ncmd = ask()\nbad(cmd)\n"},
    ),
    "a look-alike": ({"a": LOGGED.format("test", "1")}, {"a": LOGGED.format("handle", "x.args")}),
    "a look-alike elsewhere": (
        {"a": LOGGED.format("test", "1\n    log(0)")},
        {"a": "", "b": LOGGED.format("handle", "x.args\n    log(0)")},
    ),
    "a namesake": ({"a": NAMESAKE.format(1, 2)}, {"a": "import os\n", "b": NAMESAKE.format("x.args", "ok")}),
}


@pytest.mark.parametrize("name", OTHER_CODE)
def test_a_dismissal_does_not_pass_to_the_same_line_among_other_code(name):
    before, after = OTHER_CODE[name]
    request = Request(before).dismiss()
    assert len(request.push(after)) == 1
    assert request.push({}) == []


@pytest.mark.parametrize("name", OTHER_CODE)
def test_a_thread_that_is_dismissed_after_such_a_change_stays_dismissed(name):
    before, after = OTHER_CODE[name]
    request = Request(before)
    request.push(after)
    assert request.dismiss().push({}) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import c\nimport bad(b)\nimport a\n", "import a\nimport bad(b)\nimport c\n"),
        (OTHER + "bad(x)\n" + FILLER, "bad(x)\n" + FILLER + OTHER),
        (
            "class A:\n    def f(bad(x)):\n        a()\n        b()\n        c()\n",
            "class B:\n    def f(bad(x)):\n        a()\n        b()\n        d()\n",
        ),
    ],
    ids=["sorted imports", "a neighbour moves", "its class is renamed"],
)
def test_a_dismissal_holds_while_other_code_moves_around_it(before, after):
    assert Request({"a.py": before}).dismiss().push({"a.py": after}) == []


def test_a_dismissal_that_has_lapsed_does_not_unseat_the_newer_thread():
    request = Request({"a.py": FILLER}, counting).dismiss()
    assert request.push({"a.py": FILLER + "value = 1\n"}) == ["a.py:1"]
    assert request.push({"a.py": FILLER.replace("= 1\n", "= 0\n") + "value = 1\nmore = 1\n"}) == []


def endings(request):
    return [re.findall(r"forgeonce:because (\w+)", thread.body) for thread in request.threads()]


def raced(first, second):
    """A request on which the runs of two pushes each posted a thread for one finding, unseen by the other."""
    request = Request(first)
    (late,) = request.threads()
    del request.forge.comments[late.id]
    request.push(second)
    request.forge.add(BOT.id, late.body, late.path, late.line)
    return request


RACES = {
    "an edit": ({"a.py": RUN + OTHER}, {"a.py": RUN + OTHER + "more = 1\n"}),
    "an edit to its function": ({"a.py": RUN + "    old()\n"}, {"a.py": RUN + "    new()\n"}),
    "a rename": ({"a.py": RUN + OTHER, "b.py": None}, {"a.py": None, "b.py": RUN + OTHER}),
}


@pytest.mark.parametrize("race", RACES)
def test_of_two_threads_from_a_race_one_closes_as_a_duplicate_and_stays_closed(race):
    first, second = RACES[race]
    request = raced(first, second)
    for files in (second, first, second):
        assert (request.push(files), endings(request)) == ([], [[], ["duplicate"]])


@pytest.mark.parametrize("race", RACES)
@pytest.mark.parametrize("which", [0, 1])
def test_a_dismissal_of_either_thread_from_a_race_holds(race, which):
    first, second = RACES[race]
    request = raced(first, second)
    request.forge.update(request.threads()[which].id, resolved=True)
    for files in (second, first, second):
        request.push(files)
        assert [thread.resolved for thread in request.threads()] == [True, True]
        assert (endings(request)[which], endings(request)[1 - which]) == ([], ["duplicate"])


FIRST, SECOND = RUN + "    first()\n", RUN + "    second()\n"
LOOKALIKES = {
    "an overload, fixed": [{"a.py": FIRST + SECOND}, {"a.py": FIRST.replace("bad", "good") + SECOND}],
    "an overload, deleted": [{"a.py": FIRST + SECOND}, {"a.py": SECOND}],
    "an earlier overload": [
        {"a.py": FIRST},
        {"a.py": FIRST + SECOND},
        {"a.py": FIRST.replace("bad", "good") + SECOND},
    ],
    "a similar file": [{"a.py": FIRST, "b.py": SECOND}, {"a.py": None}],
    "a similar file of the base": [{"a.py": FIRST}, {"old.py": SECOND}, {"a.py": None}],
}


@pytest.mark.parametrize("history", LOOKALIKES)
@pytest.mark.parametrize("dismissed", [False, True], ids=["open", "dismissed"])
def test_the_thread_of_a_lookalike_that_has_gone_is_no_duplicate(history, dismissed):
    first, *later = LOOKALIKES[history]
    request = Request(first, base={"old.py": SECOND.replace("bad", "good")})
    request.forge.update(request.threads()[0].id, resolved=dismissed)
    for files in later:
        request.push(files)
    assert [thread.resolved for thread in request.threads()] == [True, False]
    assert ["duplicate"] not in endings(request)


def test_a_copy_keeps_its_open_thread_when_the_dismissed_original_goes():
    request = Request({"a.py": RUN + FILLER}).dismiss()
    assert request.push({"b.py": RUN}) == ["b.py:3"]
    request.push({"a.py": FILLER})
    assert [thread.resolved for thread in request.threads()] == [True, False]


def test_the_original_does_not_hold_the_thread_of_its_removed_copy_open():
    request = Request({"a.py": RUN + RUN.replace("run", "go")}, base={"a.py": RUN})
    request.push({"a.py": RUN + "more = 1\n"})
    assert endings(request) == [["fixed"]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (RUN.replace("bad", "good") + FILLER, [["fixed"]]),
        (RUN.replace("bad(cmd)", "bad(cmd, 1)") + FILLER, [["replaced"], []]),
        (OTHER, [["removed"]]),
    ],
    ids=["fixed", "replaced", "removed"],
)
def test_a_thread_in_a_renamed_file_says_what_became_of_it(text, expected):
    request = Request({"a.py": RUN + FILLER})
    request.push({"a.py": None, "b.py": RUN + FILLER})
    request.push({"b.py": text})
    assert endings(request) == expected


def unless_silenced(files):
    is_off = "B1" in files.get("ruff.toml", "")
    return lint(
        {path: text for path, text in files.items() if not (is_off or re.search("noqa|disable", text))}
    )


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        ({"ruff.toml": "ignore = ['B1']\n"}, "unreported"),
        ({"ruff.toml": "ignore = ['B1']\n", "a.py": None, "b.py": RUN}, "unreported"),
        ({"ruff.toml": "ignore = ['B1']\n", "a.py": RUN.replace("bad", "good")}, "fixed"),
        ({"a.py": RUN.replace("bad(cmd)", "bad(cmd)  # noqa: B1")}, "suppressed"),
        ({"a.py": RUN.replace("    bad", "    // eslint-disable-next-line\n    bad")}, "suppressed"),
        ({"a.py": RUN.replace("bad(cmd)", "good(cmd)  # noqa: B2")}, "fixed"),
    ],
)
def test_a_linter_that_is_told_to_keep_quiet_has_seen_no_fix(files, ending):
    request = Request({"a.py": RUN}, unless_silenced)
    request.push(files)
    assert endings(request) == [[ending]]


def test_a_restyled_line_is_fixed_unless_settings_have_changed_since_the_thread():
    for files, ending in (({"ruff.toml": "ignore = ['B1']\n"}, "unreported"), ({"b.py": OTHER}, "fixed")):
        request = Request(
            {"a.py": RUN, "ruff.toml": "ignore = []\n"}, base={"ruff.toml": "ignore = ['B1']\n"}
        )
        request.check = lambda files: Report("lint", ())
        request.push(files | {"a.py": RUN.replace("bad(cmd)", "bad( cmd )")})
        assert endings(request) == [[ending]]


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
@pytest.mark.parametrize(("text", "ending"), [(RUN, "unreported"), (RUN.replace("bad", "good"), "fixed")])
def test_a_rule_that_is_switched_off_has_not_fixed_a_line_outside_the_diff(world, text, ending):
    case = Case(world, {"b.py": OTHER}, base={"a.py": RUN})
    case.run([replace(lint(case.files), baseline=on_whole_files(["a.py"]))])
    case.push({"ruff.toml": "ignore = ['B1']\n", "a.py": text})
    case.run([Report("lint", ())])
    assert endings(case) == [[ending]]
    assert ("1 fixed" in case.summaries()[0].body) == (ending == "fixed")
    assert case.writes([Report("lint", ())]) == []


def from_the_first_release(text):
    """With a dismissed thread for each finding, under the marker that the first release gave it."""
    request = Request({"a.py": text}).dismiss()
    findings = lint({"a.py": text}).findings
    identities = identify(findings, dict(enumerate(text.splitlines(), 1)), ())
    for thread, (occurrence, place) in zip(
        sorted(request.threads(), key=lambda thread: thread.line), identities, strict=True
    ):
        body = re.sub(r'"anchor":"[^"]*"', f'"anchor":"{place.anchor}"', thread.body)
        request.forge.update(thread.id, body=re.sub(r'(?<="occurrence":")[^"]*', occurrence, body))
    return request


HEADER = "def check(bad(flag)):\n    first()\n    second()\n"
OLD = OTHER + HEADER + RUN + FILLER


@pytest.mark.parametrize(
    ("files", "fresh"),
    [
        ({"a.py": OLD.replace("    ", "\t")}, 0),
        ({"a.py": None, "b.py": OLD.replace("    ", "  ")}, 0),
        ({"a.py": OTHER + RUN + FILLER, "b.py": HEADER}, 0),
        ({"a.py": None, "b.py": OLD.replace("log", "note")}, 0),
        ({"a.py": OLD + RUN.replace("run", "go")}, 1),
        ({"a.py": OTHER + HEADER + FILLER, "b.py": HANDLER + "    return cmd\n"}, 1),
    ],
    ids=["re-indented", "and renamed", "moved", "renamed and edited", "copied", "other code"],
)
def test_a_thread_of_the_first_release_follows_its_code(files, fresh):
    request = from_the_first_release(OLD)
    assert request.push({}) == []
    assert len(request.push(files)) == fresh
    assert request.push({}) == []
