"""The state table, on every forge."""

import json

import pytest
from harness.reviewing import PATH, Case, is_closed, is_open, lint, source, subject
from harness.world import AUTHOR, BOT, FORMER_BOT, REVIEWER
from msgspec.structs import replace

from forgeonce import Finding, Report


def test_first_run_then_unchanged_reruns(world):
    case = Case(world, source("a", "b"))
    first = case.command("--json")
    assert first.returncode == 0, first.stderr
    receipt = json.loads(first.stdout)
    assert (receipt["kind"], receipt["decision"], receipt["verified"]) == (
        "PublicationReceipt",
        "REVIEW",
        True,
    )
    assert len(receipt["operations"]) == len(world.front.writes)
    assert sorted((subject(t), t.path, t.line) for t in case.threads()) == [("a", PATH, 2), ("b", PATH, 5)]
    assert len(case.summaries()) == 1

    world.front.reset()
    second, third = case.command("--json"), case.command("--json")
    assert world.front.writes == []
    assert second.stdout == third.stdout
    assert json.loads(second.stdout)["operations"] == []
    assert not {"repairs", "warnings", "refusal"} & json.loads(second.stdout).keys()


def test_moving_code_writes_to_no_thread(world):
    text = source("a", "b") + "if x:\n    bad(twin)\nif y:\n    bad(twin)\n    bad(twin)\nbad(p); bad(q)\n"
    case = Case(world, text)
    case.run()
    before = case.threads()
    assert len(before) == 7
    case.push("# one\n# two\n# three\n" + text)
    assert [operation.action for operation in case.run().operations] == ["update_summary"]
    assert [(t.id, t.body) for t in case.threads()] == [(t.id, t.body) for t in before]


def test_a_resolution_and_replies_survive_reruns_and_absence(world):
    case = Case(world, source("a", "b"))
    case.run()
    (thread,) = case.threads("a")
    case.pull.reply(AUTHOR, thread.id, "That is on purpose.")
    case.pull.resolve(REVIEWER, thread.id)
    assert [operation.action for operation in case.run().operations] == ["update_summary"]
    assert case.writes() == []
    for text in (source("b"), source("b", "a")):
        case.push(text)
        case.run()
        (now,) = case.threads("a")
        assert (now.body, now.resolved_by, now.replies) == (thread.body, REVIEWER, ("That is on purpose.",))


def test_changed_content_does_not_inherit_a_resolution(world):
    case = Case(world, source("a", "b"))
    case.run()
    case.pull.resolve(REVIEWER, case.threads("a")[0].id)
    case.push(source("a, worse", "b, worse"))
    case.run()
    assert [(is_open(t), is_closed(t)) for t in case.threads("a")] == [(False, False), (True, False)]
    assert [(is_open(t), is_closed(t)) for t in case.threads("b")] == [(False, True), (True, False)]


def test_a_fixed_finding_closes_and_reopens_when_it_returns(world):
    case = Case(world, source("a", "b"))
    case.run()
    (thread,) = case.threads("a")
    case.pull.reply(AUTHOR, thread.id, "Will fix.")
    head = case.push(source("b"))
    case.run()
    (closed,) = case.threads("a")
    assert f"Fixed as of `{head[:7]}`" in closed.body
    assert closed.resolved_by == (BOT if world.can_resolve else None)
    assert case.writes() == []

    case.push(source("a", "b"))
    case.run()
    (again,) = case.threads("a")
    assert (again.id, again.resolved_by) == (thread.id, None)
    assert again.body.removesuffix("\n\n<!-- forgeonce:reopened -->") == thread.body
    assert again.replies == ("Will fix.",)


def test_findings_on_one_line_are_resolved_and_closed_apart(world):
    case = Case(world, "bad(a); bad(b); bad(c)\n")
    case.run()
    case.pull.resolve(REVIEWER, case.threads("b")[0].id)
    report = lint(case.files)
    case.run([replace(report, findings=report.findings[1:])])
    assert case.open_names() == ["c"]
    assert len(case.threads()) == 3


def test_no_summary_until_there_is_something_to_say(world):
    case = Case(world, source())
    assert case.writes() == []
    case.push(source("a"))
    case.run()
    case.push(source() + "# Fixed\n")
    case.run()
    (summary,) = case.summaries()
    assert "no findings" in summary.body


def test_a_reply_to_the_summary_changes_nothing(world):
    case = Case(world, source("a"))
    case.run()
    case.pull.comment(AUTHOR, "> " + case.summaries()[0].body)
    assert case.writes() == []


def test_duplicates_repair_to_the_lowest_id_once(world):
    case = Case(world, source("a"))
    case.run()
    (thread,), (summary,) = case.threads(), case.summaries()
    extras = [case.pull.comment(BOT, thread.body, PATH, 2) for _ in range(2)]
    second_summary = case.pull.comment(BOT, summary.body)
    repairs = [(r.repaired_forge_id, r.canonical_forge_id) for r in case.run().repairs]
    expected = [*((extra, thread.id) for extra in extras), (second_summary, summary.id)]
    assert repairs == [(str(repaired), str(canonical)) for repaired, canonical in expected]
    assert [t.id for t in case.threads() if is_open(t)] == [thread.id]
    assert [s.id for s in case.summaries()] == [summary.id]
    world.front.reset()
    assert case.run().repairs == ()
    assert world.front.writes == []


def test_a_persons_copy_of_a_marker_is_invisible(world):
    case = Case(world, source("a"))
    case.run()
    (thread,) = case.threads()
    copy = case.pull.comment(AUTHOR, thread.body, PATH, 1)
    case.pull.resolve(AUTHOR, copy)
    case.pull.comment(AUTHOR, case.summaries()[0].body)
    case.pull.comment(AUTHOR, "<!-- assent:marker {broken -->")
    assert case.writes() == []
    case.pull.delete(thread.id)
    receipt = case.run()
    assert (receipt.warnings, receipt.repairs, case.open_names()) == ((), (), ["a"])


def test_a_corrupt_marker_warns_on_every_return_and_converges_by_reuse(world):
    case = Case(world, source("a"))
    case.run()
    old = case.pull.head
    spoilt = [*case.threads(), *case.summaries()]
    for comment in spoilt:
        case.pull.edit(BOT, comment.id, comment.body.replace('"slot"', '"slop"'))
    first = case.run()
    assert len(first.operations) == 2
    second = case.run()
    assert second.operations == ()
    case.push(source("a") + "# More\n")
    refused = case.run(sha=old)
    assert refused.refusal == "sha_moved"
    for receipt in (first, second, refused):
        assert receipt.repairs == ()
        assert sorted(int(w.split()[1]) for w in receipt.warnings) == sorted(c.id for c in spoilt)
    assert len(case.threads()) == len(case.summaries()) == 2


def test_an_old_commits_run_writes_nothing_and_still_fails_its_gate(world):
    case = Case(world, source("a"))
    old = case.pull.head
    case.push(source("a", "b"))
    done = case.command("--sha", old, "--json")
    assert (done.returncode, json.loads(done.stdout)["refusal"]) == (0, "sha_moved")
    assert case.command("--sha", old, "--fail-on", "error").returncode == 1
    assert world.front.writes == []


def test_an_old_commits_gate_ignores_what_its_own_run_would_have_filtered(world):
    base = "bad(old)\n" + "pad = 0\n" * 9
    case = Case(world, base + "new = 1\n", base={PATH: base})
    old, report = case.pull.head, lint(case.files)
    case.push("first = 1\n" + base + "new = 1\n")
    receipt = case.run([report], sha=old, fail_on="error")
    assert (receipt.refusal, receipt.gate_failed) == ("sha_moved", False)


def test_a_run_owns_only_its_sources_and_its_channel(world):
    case = Case(world, source("a"))
    case.run([lint(case.files, "one"), lint(case.files, "two")])
    case.run(channel="docs")
    receipt = case.run([Report("one", ())])
    assert len(case.open_names()) == 2
    assert len(case.summaries()) == 2
    (warning,) = receipt.warnings
    assert "no report from two" in warning


def test_filtered_is_not_fixed(world):
    base = "keep = 1\nbad(near)\nkeep = 2\n" + "pad = 0\n" * 9 + "bad(far)\n"
    case = Case(world, {PATH: "bad(new)\n" + base}, base={PATH: base, "other.py": "bad(elsewhere)\n"})
    assert case.run(filter="context").totals.filtered == 2
    assert case.open_names() == ["near", "new"]
    case.run()
    assert case.open_names() == ["near", "new"]

    totals = case.run(filter="all").totals
    assert (totals.posted, totals.listed, totals.filtered) == (2, 2, 0)
    assert "other.py:1" in case.summaries()[0].body

    case.push(base + "added = 1\n")
    case.run()
    assert case.open_names() == ["near"]


def test_a_twin_in_old_code_does_not_hold_a_fixed_thread_open(world):
    base = "def old():\n    bad(x)\n    return 1\n" + "pad = 0\n" * 9
    case = Case(world, base + "def new():\n    bad(x)\n    return 2\n", base={PATH: base})
    case.run()
    assert case.open_names() == ["x"]
    case.push(base + "def new():\n    return 2\n")
    case.run()
    assert case.open_names() == []


def test_the_limit_takes_the_worst_and_threads_keep_their_places(world):
    case = Case(world, source("a", "b", "c"))
    a, b, c = lint(case.files).findings
    case.run([Report("lint", (replace(a, severity="info"), replace(b, severity="warning")))], max_threads=1)
    assert case.open_names() == ["b"]
    reports = [Report("lint", (replace(a, severity="info"), replace(b, severity="warning"), c))]
    totals = case.run(reports, max_threads=1).totals
    assert (case.open_names(), totals.posted, totals.overflowing) == (["b"], 1, 2)
    assert "Found c here" in case.summaries()[0].body


def test_a_finding_with_no_line_or_no_path(world):
    case = Case(world, source())
    findings = (
        Finding("lint", "B1", PATH, None, "info", "Found file here"),
        Finding("lint", None, None, None, "error", "Found nowhere here"),
    )
    reports = [Report("lint", findings)]
    assert case.run(reports, fail_on="error").gate_failed
    assert case.open_names() == ["file"]
    assert "Found nowhere here" in case.summaries()[0].body
    assert case.writes(reports) == []
    case.run([Report("lint", ())])
    assert case.open_names() == []


@pytest.mark.parametrize("path", ["/elsewhere/cart.py", "cart.py"])
def test_a_report_whose_paths_are_all_wrong_is_loud_and_closes_nothing(world, path):
    case = Case(world, source("a"))
    case.run()
    receipt = case.run([lint({path: source("a")})], fail_on="error")
    assert any("None of the paths" in warning and path in warning for warning in receipt.warnings)
    assert receipt.gate_failed
    assert case.open_names() == ["a"]


def test_renamed_and_oddly_named_files(world):
    text = "".join(f"line_{n} = {n}\n" for n in range(20))
    odd = ".config/café menu#1.py"
    case = Case(world, {"old.py": None, "new.py": text + "bad(a)\n", odd: "bad(b)"}, base={"old.py": text})
    case.run()
    assert sorted((t.path, t.line) for t in case.threads()) == [(odd, 1), ("new.py", 21)]
    assert case.writes() == []


def test_a_former_bots_threads_are_taken_over(world):
    case = Case(world, source("a", "b"))
    case.run(user=FORMER_BOT)
    former = {"former_bots": [world.login(FORMER_BOT)]}
    assert case.writes(**former) == []

    def open_threads():
        found = [c for c in case.pull.comments() if '"finding-thread"' in c.body]
        return sorted(subject(thread) for thread in found if is_open(thread))

    for names in (["b"], ["a", "b"]):
        case.push(source(*names))
        assert case.run(**former).verified
        assert open_threads() == names
        assert case.writes(**former) == []


def test_reviewdogs_comment_is_not_posted_again(world):
    case = Case(world, source("a", "b", "c"))
    said = "🚫 **[lint]** <B1> "
    said += "<sub>reported by [reviewdog](https://github.com/reviewdog/reviewdog) :dog:</sub><br>"
    case.pull.comment(BOT, said + "Found a here\n<!-- __reviewdog__:abc -->\n", PATH, 2)
    case.pull.comment(BOT, said + "Found b here, and more", PATH, 5)
    case.pull.comment(AUTHOR, said + "Found c here", PATH, 8)
    assert case.run().totals.posted == 3
    assert case.open_names() == ["b", "c"]
    assert case.writes() == []


def test_nor_is_one_that_has_the_level_and_the_rule_in_its_message(world):
    case = Case(world, source("a", "b", "c"))
    said = "**[lint]** <sub>reported by [reviewdog](https://github.com/reviewdog/reviewdog) :dog:</sub><br>"
    case.pull.comment(BOT, said + "error: Found a here  [arg-type]\n<!-- __reviewdog__:abc -->\n", PATH, 2)
    case.pull.comment(BOT, said + "E501 Found b here", PATH, 5)
    case.pull.comment(BOT, said + "Never Found c here", PATH, 8)
    case.run()
    assert case.open_names() == ["c"]


def test_a_dry_run_names_the_writes_that_a_real_run_makes(world):
    case = Case(world, source("a", "b"))
    case.run()
    case.push(source("b", "c"))
    world.front.reset()
    planned = case.run(dry_run=True)
    assert (world.front.writes, planned.verified) == ([], False)
    assert {operation.outcome for operation in planned.operations} == {"planned"}
    made = case.run().operations
    assert sorted((o.action, o.subject) for o in made) == sorted(
        (o.action, o.subject) for o in planned.operations
    )
