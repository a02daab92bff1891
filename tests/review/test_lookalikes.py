"""A dismissal stays with its own code when the same line also stands elsewhere, or next to it."""

import asyncio

import pytest
from harness.reviewing import is_closed, lint

from forgeonce.forges.memory import NUMBER, REPO, MemoryForge
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings

RUN = "def run(cmd):\n    log(cmd)\n    check(cmd)\n    bad(cmd)\n    return cmd\n"
HANDLE = RUN.replace("run", "handle")
FILLER = "".join(f"value_{n} = {n}\n" for n in range(20))
PADDING = FILLER.replace("value", "padding")


class Request:
    def __init__(self, files, base=(), **settings):
        self.forge, self.files, self.settings = MemoryForge(dict(base)), dict(base), settings
        self.push(files)

    def push(self, files):
        """Returns how many threads it posted. A rerun must write nothing."""
        before = len(self.threads())
        self.files = {path: text for path, text in (self.files | files).items() if text is not None}
        self.forge.push(files)
        self._review()
        writes = self.forge.writes
        self._review()
        assert self.forge.writes == writes
        return len(self.threads()) - before

    def _review(self):
        context = Context(reports=[lint(self.files)])
        asyncio.run(reconcile(self.forge, REPO, NUMBER, Settings(**self.settings), context))

    def threads(self):
        return [comment for comment in self.forge.comments.values() if comment.thread]

    def dismiss(self, *which):
        for index in which or [0]:
            self.forge.update(self.threads()[index].id, resolved=True)
        return self

    def states(self):
        """A letter for each thread: closed, dismissed or open."""
        return "".join("c" if is_closed(t) else "d" if t.resolved else "o" for t in self.threads())

    def has_dismissed(self, count):
        return f"· {count} dismissed" in self.forge.comments[1].body


REMOVALS = {"deleted": {"a.py": None}, "fixed": {"a.py": RUN.replace("bad", "good")}}


@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("copy", [RUN, HANDLE], ids=["same name", "another name"])
class TestALookalikeThatStoodBesideTheDismissedFinding:
    def test_keeps_its_own_thread(self, copy, removal):
        request = Request({"a.py": RUN}).dismiss()
        assert request.push({"b.py": copy}) == 1
        assert (request.push(REMOVALS[removal]), request.states()) == (0, "do")

    def test_has_its_closed_thread_reopened(self, copy, removal):
        request = Request({"a.py": RUN}).dismiss()
        request.push({"b.py": copy})
        request.push({"b.py": FILLER})
        request.push({"b.py": copy, **REMOVALS[removal]})
        assert request.states() == "do"

    def test_is_not_dismissed_while_over_the_limit(self, copy, removal):
        request = Request({"a.py": RUN, "0.py": "bad(other)\n"}, max_threads=2).dismiss(1)
        request.settings["max_threads"] = 1
        assert request.push({"b.py": copy}) == 0
        for files in (REMOVALS[removal], {"b.py": copy + FILLER}):
            assert (request.push(files), request.has_dismissed(0)) == (0, True)
        assert request.push({"0.py": None}) == 1

    def test_gets_the_place_that_the_dismissal_frees(self, copy, removal):
        request = Request({"a.py": RUN, "b.py": copy}, max_threads=1).dismiss()
        assert request.push(REMOVALS[removal]) == 1

    def test_is_asked_about_when_it_comes_to_count(self, copy, removal):
        request = Request({"a.py": RUN, "b.py": copy + FILLER}, base={"b.py": copy}).dismiss()
        assert request.push(REMOVALS[removal]) == 0
        assert request.push({"b.py": copy.replace("    ", "  ")}) == 1

    def test_does_not_take_the_dismissal_of_a_finding_that_moves(self, copy, removal):
        request = Request({"a.py": RUN, "b.py": copy}, max_threads=1).dismiss()
        assert request.push({"c.py": RUN, **REMOVALS[removal]}) == 1
        assert (request.threads()[1].path, request.has_dismissed(1)) == ("b.py", True)


@pytest.mark.parametrize("limit", [1, 2])
def test_a_lookalike_is_known_again_after_a_rename(limit):
    request = Request({"a.py": RUN, "b.py": HANDLE}, max_threads=limit).dismiss()
    request.push({"a.py": None, "b.py": None, "c.py": HANDLE})
    assert request.states() == "do"


@pytest.mark.parametrize("removal", REMOVALS)
@pytest.mark.parametrize("posted_together", [True, False])
@pytest.mark.parametrize("moved", [RUN, FILLER + RUN], ids=["renamed", "moved"])
def test_an_exact_copy_that_moves_later_keeps_its_open_thread(removal, posted_together, moved):
    request = Request({"a.py": RUN, **({"b.py": RUN} if posted_together else {})}).dismiss()
    for files in ({"b.py": RUN}, REMOVALS[removal], {"b.py": None, "c.py": moved}):
        request.push(files)
    assert (request.states(), request.has_dismissed(0)) == ("do", True)


def test_a_dismissal_follows_its_renamed_file_while_an_exact_copy_is_fixed():
    request = Request({"a.py": RUN + FILLER}).dismiss()
    request.push({"b.py": RUN + PADDING})
    request.push({"a.py": None, "c.py": RUN + FILLER, "b.py": PADDING})
    assert (request.states(), request.has_dismissed(1)) == ("dc", True)


def test_a_lookalike_in_the_same_function_is_not_dismissed():
    text = "def f(x):\n    if test:\n{}        a()\n" + "    pad()\n" + FILLER.replace("v", "    v") + "{}"
    line = "        bad(cmd)\n"
    request = Request({"a.py": text.format(line, "    if live:\n" + line)}, max_threads=1).dismiss()
    assert request.push({"a.py": text.format("", "    if live:\n" + line)}) == 1
    request = Request({"a.py": text.format(line, "")}).dismiss()
    request.settings["max_threads"] = 0
    request.push({"a.py": text.format(line, "    if live:\n" + line)})
    request.push({"a.py": "def f(x):\n    if live:\n" + line})
    assert request.has_dismissed(0)


MAIN = "def main():\n    cmd = {}\n    bad(cmd)\n    return 0\n"
SCRIPT = "import os\nimport sys\ncmd = {}\nbad(cmd)\n"
SHORT = "def {}(cmd):\n    bad(cmd)\n    return 0\n"
IN_ONE_PUSH = {
    "a namesake": (MAIN.format("'ls'"), PADDING + MAIN.format("input()")),
    "a script": (SCRIPT.format("'ls'"), PADDING + SCRIPT.format("input()")),
    "a short function": (SHORT.format("test_run"), PADDING + SHORT.format("handle")),
}


@pytest.mark.parametrize("left", [None, FILLER], ids=["deleted", "emptied"])
@pytest.mark.parametrize("name", IN_ONE_PUSH)
def test_a_lookalike_that_arrives_as_the_dismissed_finding_goes_is_asked_about(name, left):
    before, after = IN_ONE_PUSH[name]
    assert Request({"a.py": before}).dismiss().push({"a.py": left, "b.py": after}) == 1


def test_a_file_that_only_leaves_the_diff_was_not_renamed():
    request = Request({"a.py": FILLER + MAIN.format("'ls'")}, base={"a.py": FILLER}).dismiss()
    assert request.push({"a.py": FILLER, "b.py": FILLER + MAIN.format("input()")}) == 1


def row(count):
    return "def f(x):\n    first()\n" + "    bad(x)\n" * count + "    last()\n"


@pytest.mark.parametrize(
    ("before", "dismissed", "after", "states"),
    [
        (2, [], 3, "ooo"),
        (3, [], 2, "ooc"),
        (1, [0], 2, "do"),
        (2, [0, 1], 4, "ddoo"),
        (2, [0, 1], 1, "dd"),
        (2, [0], 1, "do"),
        (2, [1], 1, "od"),
        (3, [0, 1], 2, "ddo"),
    ],
)
def test_identical_lines_in_a_row_keep_their_threads(before, dismissed, after, states):
    request = Request({"a.py": row(before)})
    for index in dismissed:
        request.dismiss(index)
    request.push({"a.py": row(after)})
    assert request.states() == states
    edited = row(after).replace("first", "other")
    for files in ({"a.py": edited}, {"a.py": None, "b.py": edited}):
        assert (request.push(files), request.states()) == (0, states)


def test_a_dismissal_holds_in_a_row_that_has_shrunk_and_covers_no_more_when_it_grows():
    request = Request({"a.py": row(2)})
    request.push({"a.py": row(1)})
    assert (request.dismiss().push({}), request.states()) == (0, "dc")
    assert (request.push({"a.py": row(3)}), request.states()) == (1, "doo")


def test_the_dismissed_line_may_be_the_one_that_left_a_row():
    assert Request({"a.py": row(2)}, max_threads=1).dismiss().push({"a.py": row(1)}) == 1
