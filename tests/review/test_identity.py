"""Which thread a finding gets after a push, on the forge in memory."""

import asyncio

import pytest
from harness.reviewing import PATH, lint
from msgspec.structs import replace

from forgeonce import Edit, Finding, Report, UnverifiedError
from forgeonce.forges.memory import BOT, NUMBER, REPO, MemoryForge
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings
from forgeonce.transport.outcomes import Outcome

ONE = "def one():\n    bad(x)\n    return 1\n"
TWO = "def two():\n    bad(x)\n    return 2\n"
THREE = "def three():\n    bad(x)\n    return 3\n"


def publish(forge, text=None, report=None):
    """Push and review. Returns the lines that got a new thread."""
    known = set(forge.comments)
    if text:
        forge.push({PATH: text})
    text = asyncio.run(forge.file(REPO, forge.head, PATH)).decode()
    asyncio.run(reconcile(forge, REPO, NUMBER, Settings(), Context(reports=[report or lint({PATH: text})])))
    return sorted(c.line for c in forge.comments.values() if c.thread and c.id not in known)


def dismissed(text, line=2):
    forge = MemoryForge({})
    publish(forge, text)
    (thread,) = (c for c in forge.comments.values() if c.line == line)
    forge.update(thread.id, resolved=True)
    return forge


@pytest.mark.parametrize(
    "text",
    [
        ONE,
        ONE + TWO + THREE,
        "bad(x)\n" * 9,
        "bad(x)\n\n" * 5,
        "bad(x)\nsame = 1\n" * 2,
        "bad(x)\nsame = 1\n" * 4,
        "try:\n    bad(x); bad(x)\nexcept:\n    pass\n" * 3,
    ],
)
@pytest.mark.parametrize(("above", "below"), [("# 1\n# 2\n# 3\n", ""), ("\n\n\n", ""), ("", "end = 1\n")])
def test_a_shift_posts_nothing(text, above, below):
    forge = MemoryForge({})
    assert len(publish(forge, text)) == text.count("bad")
    assert publish(forge, above + text + below) == []
    assert not any(comment.resolved for comment in forge.comments.values())


@pytest.mark.parametrize(
    ("before", "after", "fresh"),
    [
        pytest.param(ONE, "def one():\n    y = 2\n    bad(x)\n", [], id="both neighbours change"),
        pytest.param(ONE, TWO, [2], id="another function has the same line"),
        pytest.param(ONE, TWO + ONE, [2], id="a twin arrives above"),
        pytest.param(ONE, ONE + TWO, [5], id="a twin arrives below"),
        pytest.param(ONE + TWO, TWO, [], id="the dismissed twin leaves"),
        pytest.param(ONE + TWO, THREE + TWO, [2], id="another twin takes its place"),
        pytest.param(ONE + TWO, THREE, [2], id="one stranger replaces both"),
        pytest.param(ONE + TWO, TWO + ONE, [], id="they swap"),
        pytest.param(ONE + TWO, ONE.replace("one", "uno") + TWO, [], id="one neighbour changes"),
        pytest.param(ONE, "def one():\n    bad(x)\n    bad(x)\n    return 1\n", [3], id="it is doubled"),
        pytest.param(
            ONE + TWO,
            "def one():\n    bad(x)\n    a = 1\n" + "    bad(x)\n" * 2 + "    return 1\n" + TWO,
            [2, 4, 5],
            id="a pair is as near",
        ),
        pytest.param("a = 1\nbad(x)\nbad(x)\n", "a = 1\nbad(x)\n", [], id="one of a pair leaves"),
    ],
)
def test_twins(before, after, fresh):
    forge = dismissed(before)
    assert publish(forge, after) == fresh
    assert publish(forge) == []


def test_the_last_twin_does_not_inherit_from_the_first():
    forge = dismissed(ONE)
    assert publish(forge, ONE + TWO) == [5]
    publish(forge, TWO)
    assert [c.resolved for c in forge.comments.values() if c.thread] == [True, False]


@pytest.mark.parametrize("survivor", [2, 4])
def test_a_crash_between_two_doubtful_twins_gives_neither_the_resolution(survivor):
    forge = dismissed(ONE)
    verdicts = iter([True, survivor == 2, survivor == 4])

    def fate(effect):
        if next(verdicts):
            effect()
        return Outcome.UNKNOWN

    forge.fate = fate
    with pytest.raises(UnverifiedError):
        publish(forge, "def one():\n    bad(x)\n    between = 1\n    bad(x)\n    return 1\n")
    forge.fate = None
    assert publish(forge) == [6 - survivor]


@pytest.mark.parametrize(
    ("message", "same"),
    [
        ('Name "x" already defined on line {}', True),
        ("Redefinition of unused `os` from line {}", True),
        ("already declared in the upper scope on line {} column 7.", True),
        ("previous declaration at shop/cart.py:{}:3", True),
        ("Duplicate of lines {}-40", True),
        ("Function is too complex ({} > 10)", False),
        ("Connects to db.example.com:{}", False),
        ("Migration deletes rows: {}", False),
        ("CVE-2019-{}", False),
    ],
)
def test_a_dismissal_outlasts_no_number_in_the_message_but_a_position(message, same):
    forge = MemoryForge({})
    first, second = (
        Report("lint", (Finding("lint", "R", PATH, 2, None, message.format(n)),)) for n in (11, 14)
    )
    publish(forge, ONE, first)
    forge.update(2, resolved=True)
    assert publish(forge, None, second) == ([] if same else [2])


def test_the_lowest_id_is_canonical_as_a_number():
    forge = MemoryForge({})
    publish(forge, ONE)
    summary, thread = forge.comments.values()
    forge.comments = {1: summary} | {n: replace(thread, id=n, thread=str(n)) for n in (100, 9, 10)}
    context = Context(reports=[lint({PATH: ONE})])
    repairs = asyncio.run(reconcile(forge, REPO, NUMBER, Settings(), context)).repairs
    assert [(r.repaired_forge_id, r.canonical_forge_id) for r in repairs] == [("10", "9"), ("100", "9")]
    assert [c.id for c in forge.comments.values() if c.thread and not c.resolved] == [9]
    assert asyncio.run(reconcile(forge, REPO, NUMBER, Settings(), context)).repairs == ()


def test_a_closed_thread_that_cannot_be_reopened_gets_a_successor():
    forge = MemoryForge({})
    publish(forge, ONE)
    publish(forge, "fixed = 1\n")
    forge.update(2, can_resolve=False)
    assert publish(forge, ONE) == [2]
    assert publish(forge) == []
    assert forge.comments[2].resolver == BOT.id


def test_a_twin_in_old_code_keeps_a_dismissal_from_travelling():
    forge = MemoryForge({PATH: ONE + "pad = 0\n" * 9})
    assert publish(forge, ONE + "pad = 0\n" * 9 + TWO) == [14]
    forge.update(2, resolved=True)
    assert publish(forge, ONE + "pad = 0\n" * 9 + THREE) == [14]


def test_a_line_that_moves_back_out_of_the_diff_is_filtered_and_not_fixed():
    pad = "".join(f"pad_{n} = 0\n" for n in range(9))
    forge = MemoryForge({PATH: "bad(x)\n" + pad})
    assert publish(forge, pad + "bad(x)\n") == [10]
    publish(forge, "bad(x)\n" + pad + "more = 1\n")
    assert not forge.comments[2].resolved


def test_the_same_message_on_another_line_of_old_code_is_no_twin():
    old = "def one():\n    bad(x, old)\n" + "    pad = 0\n" * 9
    forge = MemoryForge({PATH: old})
    assert publish(forge, old + "    bad(x)\n    y = 1\n") == [12]
    assert publish(forge, old + "    z = 2\n    bad(x)\n") == []


def test_a_formatters_thread_is_replaced_when_its_fix_changes():
    forge = MemoryForge({})
    for value in (2, 999):
        edits = (Edit(1, 1, 3, 1, f"a = 1\nb = {value}\n"),)
        report = Report("format", (Finding("format", None, PATH, 1, None, "Rewritten", edits=edits),))
        assert publish(forge, f"a=1\nb={value}\n", report) == [1]
