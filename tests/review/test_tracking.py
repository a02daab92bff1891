"""A thread follows its code through renames and moves, and a dismissal never passes to other code."""

import asyncio
from pathlib import Path

import pytest
from harness.reviewing import Case, is_closed, lint
from harness.world import REVIEWER

from forgeonce import Finding, Report
from forgeonce.forges.memory import BOT, NUMBER, REPO, MemoryForge
from forgeonce.model import ToolRun
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings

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
    def __init__(self, files, check=lint):
        self.forge, self.files, self.check = MemoryForge({}), {}, check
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
