"""Markers are stored on forges. A change that fails the golden test would repost every open thread."""

import asyncio
import json
from pathlib import Path

import pytest
import rfc8785
from hypothesis import given
from hypothesis import strategies as st

from forgeonce import Finding, Report
from forgeonce.forges.memory import BOT, NUMBER, REPO, MemoryForge
from forgeonce.forges.records import Diff
from forgeonce.model import Judgement, RuleFinding
from forgeonce.review.context import Context
from forgeonce.review.findings.changed_lines import Changes
from forgeonce.review.plan import marker
from forgeonce.review.plan.desired import Shown
from forgeonce.review.render.decision_record import decision_record
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings
from forgeonce.review.tracking.keying import _for_rule

GOLDEN = Path(__file__).with_name("markers.v1alpha1.txt").read_text().splitlines()
ANCHORS_V2 = Path(__file__).with_name("anchors.v2.txt").read_text().splitlines()
FILES = {"shop/cart.py": "import os\nx = eval(é)\nx = eval(é)\n", ".ci/my file.js": "var a\n"}
FINDINGS = (
    Finding("ruff", "F401", "shop/cart.py", 1, "error", "`os` imported on line 1 but unused"),
    Finding("ruff", "S307", "shop/cart.py", 2, "warning", "Insecure"),
    Finding("ruff", "S307", "shop/cart.py", 3, "warning", "Insecure"),
    Finding("ruff", None, "shop/cart.py", None, None, "Would reformat"),
    Finding("My Lint", "@scope/no-var", ".ci/my file.js", 1, "info", "No var"),
)
SCOPE = marker.Scope("1", "1", "forgeonce")


def review(forge):
    reports = [Report(name, tuple(f for f in FINDINGS if f.source == name)) for name in ("ruff", "My Lint")]
    return asyncio.run(reconcile(forge, REPO, NUMBER, Settings(), Context(reports=reports)))


def written():
    forge = MemoryForge({})
    forge.push(FILES)
    review(forge)
    threads = [comment.body.partition("\n")[0] for comment in forge.comments.values() if comment.thread]
    where = {"path": "t.yaml", "pointer": "/a/n", "line": 1}
    rule = RuleFinding(rule="grow", effect="challenge", obligation="bounded", message="", judged="x", **where)
    key = _for_rule(SCOPE, rule, Changes(Diff(()))).key
    return [*threads, marker.encode(key, "sha256:" + "0" * 64, "finding-thread")]


def test_markers_are_written_as_they_were():
    assert written() == [*ANCHORS_V2, GOLDEN[-2]]


@pytest.mark.parametrize("threads", [GOLDEN[:-2], ANCHORS_V2], ids=["first anchors", "v2"])
def test_stored_markers_are_recognised(threads):
    forge = MemoryForge({})
    forge.push(FILES)
    for line in threads:
        forge.add(BOT.id, line + "\n\nAny text", "shop/cart.py", 1)
    forge.add(BOT.id, GOLDEN[-1] + "\n\nAny text")
    assert [operation.action for operation in review(forge).operations] == ["update_summary"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("v1alpha1", "v2"),
        ('"slot":{', '"slot":{"extra":"x",'),
        ('{"slot"', '{"extra":1,"slot"'),
        ('"entryRef":"shop/cart.py"', '"entryRef":""'),
        ('"entryRef":"shop/cart.py"', '"entryRef":null'),
        ('"entryRef":"shop/cart.py"', '"entryRef":"a\\n"'),
        ('"comment"', '"approve"'),
        ('"sha256:', '"sha1:'),
        (" -->", ""),
    ],
)
def test_a_marker_outside_the_grammar_is_unreadable(old, new):
    assert old in GOLDEN[0]
    with pytest.raises(ValueError, match=r"."):
        marker.decode(GOLDEN[0].replace(old, new))


def test_only_the_very_start_counts():
    assert marker.decode(GOLDEN[0] + "\r\nText")
    assert marker.decode(" " + GOLDEN[0]) is marker.decode("Text\n" + GOLDEN[0]) is None


NAME = st.text("ab/:.- é@", min_size=1, max_size=4) | st.sampled_from(
    ["policy", "summary", "a" * 111, "a" * 300]
)


@given(st.lists(st.tuples(NAME, NAME, st.none() | NAME, NAME), min_size=2, max_size=20, unique=True))
def test_any_names_fit_the_grammar_and_never_collide(names):
    slots = set()
    for channel, source, rule, path in names:
        slot = marker.Scope("1", "1", channel).slot(
            marker.source_name(source), rule, "comment", marker.name(path)
        )
        zero = "sha256:" + "0" * 64
        assert marker.decode(marker.encode(marker.Key(slot, zero), zero, "finding-thread")).slot == slot
        assert slot.source != marker.POLICY
        slots.add(slot)
    assert len(slots) == len(names)


@given(st.text(), st.integers(1, 10**9))
def test_the_decision_record_is_canonical_json(text, line):
    request = asyncio.run(MemoryForge({}).request())
    shown = Shown(Finding(text, text, text, line, None, text), "comment")
    record = decision_record(request, Judgement(missing=(text,)), [shown])
    assert record == rfc8785.dumps(json.loads(record))
