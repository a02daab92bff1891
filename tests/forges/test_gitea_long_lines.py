"""Gitea answers 500 to a comment that it reaches only past a very long line of the diff."""

import pytest
from harness.reviewing import PATH, Case, lint, source, subject
from harness.world import BOT
from msgspec.structs import replace

pytestmark = pytest.mark.parametrize("world", ["gitea"], indirect=True)
LONGEST = "é" * 32_767 + "\n"
TOO_LONG = "x" + LONGEST
PLAIN = "".join(f"value_{number} = 1\n" for number in range(20))


def test_a_comment_fails_from_the_line_before_a_very_long_one(world):
    pull = world.open({"README": ""}, {"fits": f"1\n2\n{LONGEST}4\n", "long": f"1\n2\n{TOO_LONG}4\n"})
    pull.comment(BOT, "Why?", "fits", 4)
    pull.comment(BOT, "Why?", "long", 1)
    with pytest.raises(AssertionError, match="500"):
        pull.comment(BOT, "Why?", "long", 2)


def test_findings_past_a_very_long_line_are_posted_without_a_line(world):
    base = {"cut.py": f"bad(far)\n{PLAIN}{TOO_LONG}"}
    head = {
        PATH: f"bad(early)\nbad(before)\n{TOO_LONG}bad(after)\n",
        "cut.py": f"bad(far)\n{PLAIN}bad(instead)\n",
        "fits.py": LONGEST + source("other"),
    }
    case = Case(world, head, base)
    reports = [replace(lint(case.files), baseline=lint({}))]
    assert case.run(reports).verified
    lines = {subject(thread): thread.line for thread in case.threads()}
    assert lines == {"early": 1, "other": 3, **dict.fromkeys(("before", "after", "instead", "far"))}
    assert case.writes(reports) == []


def renamed(world, before, after):
    """A pull request that renames old.py to new.py, and changes it."""
    case = Case(world, {"old.py": before + "\n"}, {"old.py": before})
    case.push({"old.py": None, "new.py": after})
    return case


def test_a_renamed_file_counts_as_added_whole(world):
    kept = f"{PLAIN}{TOO_LONG}{PLAIN}"
    case = renamed(world, kept, f"bad(early)\n{kept}bad(late)\n")
    assert case.run().verified
    assert {subject(thread): thread.line for thread in case.threads()} == {"early": 1, "late": None}
    assert case.writes() == []


def test_a_very_long_line_that_a_rename_removes_hides_nothing(world):
    kept = PLAIN * 400
    case = renamed(world, TOO_LONG + kept, kept + "bad(late)\n")
    assert case.run().verified
    assert [thread.line for thread in case.threads()] == [8001]
