"""Whatever counts can be found: in a thread, in the summary, and always in the output."""

import asyncio
import json

import pytest
from harness.front import Response
from harness.policies import POLICY, policy, rule
from harness.reviewing import PATH, Case, finish, is_closed, lint, sarif, source
from harness.world import REVIEWER
from msgspec.structs import replace

from forgeonce import Finding, RejectedError, Report
from forgeonce.forges.memory import NUMBER, REPO, MemoryForge
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings
from forgeonce.secrets import Mask

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
LONG = "".join(f"line_{n} = {n}\n" for n in range(200))


def flood(path, rule, count, message="Too long"):
    return [Finding("lint", rule, path, n, "error", f"{message} {n}") for n in range(1, count + 1)]


def publish(forge, findings, mask=None, **choices):
    context = Context(reports=[Report("lint", findings)], mask=mask or Mask())
    return asyncio.run(reconcile(forge, REPO, NUMBER, Settings(**choices), context))


@on_gitlab
def test_a_dismissed_thread_gives_up_its_place(world):
    case = Case(world, source("a", "b"))
    case.run(max_threads=2)
    for thread in case.threads():
        case.pull.resolve(REVIEWER, thread.id)
    case.push(source("a", "b", "c", "d", "e"))
    case.run(max_threads=2)
    assert case.open_names() == ["c", "d"]
    assert case.writes(max_threads=2) == []


@on_gitlab
@pytest.mark.parametrize(("effect", "threads"), [("challenge", 1), ("block", 1), ("comment", 0)])
def test_a_challenge_or_a_block_always_gets_a_thread(world, effect, threads):
    case = Case(world, "x = 1\n", base={POLICY: policy(rule(require=False, otherwise=effect))})
    case.run([], max_threads=0)
    assert len(case.threads()) == threads


@pytest.mark.parametrize(
    "noise",
    [
        flood("a.py", "E501", 200),
        [replace(finding, rule=f"R{finding.line}") for finding in flood("a.py", "", 200)],
        flood("a.py", "F821", 200),
    ],
    ids=["one rule", "many rules in one file", "the same rule"],
)
@pytest.mark.parametrize("max_threads", [0, 5])
def test_a_rare_finding_is_not_crowded_out(noise, max_threads):
    forge = MemoryForge({})
    forge.push({"a.py": LONG, "z.py": LONG})
    publish(forge, (*noise, *flood("z.py", "F821", 1, "Undefined name")), max_threads=max_threads)
    threads = [comment.path for comment in forge.comments.values() if comment.thread]
    assert sorted(threads) == (["a.py"] * 4 + ["z.py"])[:max_threads]
    assert any("`z.py:1`" in comment.body for comment in forge.comments.values() if not comment.thread)


@on_gitlab
def test_the_output_lists_every_finding_and_names_those_that_fail_the_gate(world):
    case = Case(world, {"a.py": LONG, "z.py": LONG})
    findings = [replace(finding, severity="warning") for finding in flood("a.py", "E501", 200)]
    findings += flood("z.py", "F821", 1, "Undefined ##[group]\x1b[2J\n::error::name")
    how = {"report": sarif(Report("lint", tuple(findings)))}
    args = ("-", "--sha", case.pull.head, "--fail-on", "error", "--max-threads", 1)
    listed = json.loads(finish(case.start(*args, "--json", **how)).stdout)["findings"]
    assert len(listed) == 201
    assert [found["path"] for found in listed if found.get("failsGate")] == ["z.py"]
    passing, _, failing = finish(case.start(*args, **how)).stdout.partition("Findings that fail the gate:\n")
    assert passing.count("[lint/E501]") == 200
    assert failing.startswith("- z.py:1: error: Undefined ## [group] [2J [lint/F821]\n")


@pytest.mark.parametrize("note", [None, "é" * 50_000])
@pytest.mark.parametrize("limit", [8_000, 16_384, 65_536])
def test_the_summary_keeps_to_the_forges_limit(limit, note):
    forge = MemoryForge({})
    forge.abilities = replace(forge.abilities, body_limit=limit)
    forge.push({"a.py": LONG})
    findings = flood("a.py", "R", 200, "&<é" * 100) + flood(None, "R", 200, "&<é" * 100)
    publish(forge, tuple(findings), note=note, max_threads=100)
    (summary,) = (comment.body for comment in forge.comments.values() if not comment.thread)
    assert len(summary.encode()) <= limit
    assert summary.count("<details>") == summary.count("</details>") == 2
    assert "In open threads (100)" in summary and "Without a thread (300)" in summary


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
@pytest.mark.parametrize(("text", "line"), [("bad(a)\nx = 1\n", 2), ("bad(a)\n", None)])
def test_a_new_finding_on_a_dismissed_line_is_not_folded_away_with_it(world, text, line):
    case = Case(world, text)
    case.run()
    case.pull.resolve(REVIEWER, case.threads("a")[0].id)
    (first,) = lint(case.files).findings
    reports = [Report("lint", (first, replace(first, rule="B2", message="Found new here")))]
    case.run(reports)
    (new,) = case.threads("new")
    assert (new.line, f"`{PATH}:1`" in new.body) == (line, True)
    assert case.writes(reports) == []


@on_gitlab
@pytest.mark.parametrize("value", ["password", "hardcoded"])
def test_a_variable_that_holds_an_ordinary_word_renames_and_reposts_nothing(world, monkeypatch, value):
    case = Case(world, source("a"))
    finding = Finding("lint", "hardcoded-password", PATH, 2, "error", "Found a here: a hardcoded password")
    case.run([Report("lint", (finding,))])
    monkeypatch.setenv("POSTGRES_PASSWORD", value)
    case.run([Report("lint", (finding, replace(finding, line=1)))])
    assert case.open_names() == ["a", "a"] and len(case.threads()) == 2
    assert all("`hardcoded-password`" in thread.body for thread in case.threads())
    assert ("masked" in case.threads()[1].body) is (value == "hardcoded")


def test_a_thread_whose_rule_was_masked_is_still_recognised():
    forge = MemoryForge({})
    forge.push({"a.py": LONG})
    publish(forge, tuple(flood("a.py", "hardcoded-[masked]", 1, "A [masked]")))
    findings = tuple(flood("a.py", "hardcoded-password", 1, "A password"))
    receipt = publish(forge, findings, mask=Mask(placeholders=["password"]))
    assert [operation.action for operation in receipt.operations] == ["update_summary"]


@on_gitlab
@pytest.mark.parametrize("kept", [(), ("kept",)])
def test_a_rejected_create_does_not_keep_fixed_threads_open(world, kept):
    case = Case(world, source("fixed", *kept))
    case.run()
    case.push(source("new", *kept))
    refusal = Response(400, {"message": "Spam detected"})
    world.front.inject(
        refusal, "lost", when=lambda r: r.is_write and r.path.endswith("/discussions"), times=9
    )
    with pytest.raises(RejectedError):
        case.run()
    (fixed,) = case.threads("fixed")
    assert (is_closed(fixed), bool(fixed.resolved_by)) == (True, bool(kept))


@on_gitlab
def test_a_token_that_may_not_resolve_folds_and_does_not_keep_trying(world):
    case = Case(world, source("a", "b", "c"))
    case.run()
    case.push(source("b", "c"))
    forbidden = Response(403, {"message": "403 Forbidden"})
    world.front.inject(forbidden, "lost", when=lambda r: r.is_write and "resolved" in r.json, times=9)
    receipt = case.run()
    assert (receipt.verified, case.open_names()) == (True, ["b", "c"])
    assert "may not resolve" in receipt.warnings[0] and "may not resolve" in case.summaries()[0].body
    assert case.writes() == []

    case.push(source("c"))  # The right has been granted since.
    case.run()
    assert [bool(case.threads(name)[0].resolved_by) for name in "abc"] == [True, True, False]
    assert "may not resolve" not in case.summaries()[0].body


@on_gitlab
def test_a_thread_that_may_not_be_unresolved_gets_a_successor(world):
    case = Case(world, source("a"))
    for text in (source("a") + "# End\n", source()):
        case.push(text)
        case.run()
    case.push(source("a"))
    forbidden = Response(403, {"message": "403 Forbidden"})
    world.front.inject(forbidden, "lost", when=lambda r: r.is_write and "resolved" in r.json, times=9)
    assert case.run().verified
    assert (case.open_names(), len(case.threads())) == (["a"], 2)
    assert case.writes() == []
