"""Threads off the diff, closing notes, the summary's totals and links, and the emptied note."""

import asyncio
import re
from urllib.parse import unquote, urlsplit

import pytest
from harness.policies import POLICY, policy, rule
from harness.reviewing import PATH, Case, is_open, lint, source
from harness.world import REVIEWER
from msgspec.structs import replace

from forgeonce import Finding, Report
from forgeonce.forges import memory
from forgeonce.forges.records import Comment, Listing
from forgeonce.review import run as review_run
from forgeonce.review import stages
from forgeonce.review.context import Context
from forgeonce.review.plan.desired import Shown, Wanted
from forgeonce.review.plan.marker import Key, Scope, name
from forgeonce.review.plan.observed import CLOSED, observe
from forgeonce.review.plan.provenance import line_digest, provenance_in
from forgeonce.review.settings import Settings

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
on_simulators = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
PADDING = "".join(f"pad_{n} = {n}\n" for n in range(20))


def links(body):
    return dict(re.findall(r"\[`?([^\]`]+)`?\]\((http[^)]+)\)", body))


def posted(thread):
    """As it is read from the comment alone."""
    comment = Comment(
        id=thread.id, author="1", body=thread.body, resolved=bool(thread.resolved_by), path=thread.path
    )
    scope = Scope(*re.search(r'"project":"(\w+)","mr":"(\w+)"', thread.body).groups(), "forgeonce")
    ((found,),) = observe(Listing((comment,)), scope, memory.BOT, (), author=memory.AUTHOR).threads.values()
    return found


def outcome(thread):
    return posted(thread).outcome


def totals(case):
    (summary,) = case.summaries()
    found = re.search(r"\*\*(\d+) open\*\* · (\d+) fixed · (\d+) dismissed", summary.body)
    return found and tuple(map(int, found.groups()))


@pytest.fixture
def identified_as(monkeypatch):
    """Alters what the matching hands to the plan."""

    def alter(change):
        real = stages.identify

        async def identify(run, state, *args):
            return change(await real(run, state, *args), state)

        monkeypatch.setattr(stages, "identify", identify)

    return alter


def test_a_finding_off_the_diff_gets_a_thread_that_can_be_resolved(world, identified_as):
    caller = "shop/a (b) #1.md"
    base = {PATH: PADDING, caller: PADDING}
    case = Case(world, {PATH: "new = 1\n" + PADDING, "README.md": "# Changed\n"}, base=base)
    findings = [
        Finding("lint", "B1", PATH, 15, "error", "Found far here"),
        Finding("lint", "B1", caller, 7, "error", "Found caller here"),
    ]

    def off_the_diff(identified, state):
        keys = [
            Key(state.observed.scope.slot("lint", "B1", "comment", name(f.path)), f"sha256:{'0' * 64}")
            for f in findings
        ]
        wanted = [
            Wanted(key, Shown(f, "comment"), state.changes.anchor(f.path, f.line), text="its text")
            for key, f in zip(keys, findings, strict=True)
        ]
        return replace(identified, wanted=wanted, gone=set())

    identified_as(off_the_diff)
    assert {operation.outcome for operation in case.run().operations} == {"applied"}
    (far,), (other,) = case.threads("far"), case.threads("caller")
    tree, query, spots = {
        "gitlab": ("-/blob", "plain=1", [(None, None), (None, None)]),
        "github": ("blob", "plain=1", [(PATH, None), ("README.md", None)]),
        "gitea": ("src/commit", "display=source", [(PATH, 15), (caller, 7)]),
    }[world.site.kind]
    assert [(thread.path, thread.line) for thread in (far, other)] == spots
    root = f"/{case.pull.repo}/{tree}/{case.pull.head}"
    assert links(far.body)[f"{PATH}:15"].endswith(f"{root}/{PATH}#L15")
    url = urlsplit(links(other.body)[f"{caller}:7"])
    assert (unquote(url.path), url.query, url.fragment) == (f"{root}/{caller}", query, "L7")
    assert posted(other).path == caller
    assert provenance_in(other.body).line == line_digest("its text")
    assert case.writes() == []
    case.pull.resolve(REVIEWER, other.id)
    case.run()
    assert totals(case) == (1, 0, 1)


def test_a_replaced_thread_links_to_its_successor_and_is_no_fix(world, identified_as):
    case = Case(world, source("a", "b"))
    case.run()

    def edited(identified, state):
        old = [key for key in identified.gone if "Found a" in state.observed.canonical(key).text]
        return replace(identified, replaced=dict.fromkeys(old, identified.wanted[0].key))

    identified_as(edited)
    case.push(source("a, worse"))
    assert [operation.action for operation in case.run().operations].count("update_summary") == 1
    (old, new), (fixed,) = case.threads("a"), case.threads("b")
    assert [outcome(thread) for thread in (old, new, fixed)] == ["replaced", "open", "fixed"]
    assert (old.body.split("\n")[1], "Fixed" in old.body) == (CLOSED, False)
    fragment = {"gitlab": f"note_{new.id}", "github": r"pullrequestreview-\d+", "gitea": r"issuecomment-\d+"}
    link = links(old.body)["a newer thread"]
    assert re.search(rf"/{case.pull.number}#{fragment[world.site.kind]}$", link)
    assert totals(case) == (1, 1, 0)
    assert case.writes() == []


@on_gitlab
def test_a_policys_thread_is_replaced_and_then_cleared(world):
    base = {POLICY: policy(rule(require=False, otherwise="challenge")), PATH: "x = 0\n"}
    case = Case(world, "x = 1\n", base=base)
    for text in ("x = 2\n", "x = 0\n", None):
        case.run([])
        assert text is None or case.push(text)
    assert list(map(outcome, case.threads())) == ["replaced", "cleared"]


@on_gitlab
def test_other_causes_claim_no_fix(world, identified_as):
    files = {"added.py": "bad(added)\n", "old.py": "bad(old)\n", "quiet.py": "bad(quiet)\n"}
    files |= {"reverted.py": "bad(reverted)\n", PATH: "bad(twice)\n"}
    case = Case(world, files, base={"old.py": "x = 1\n", "reverted.py": "y = 1\n"})
    case.run()
    case.pull.comment("bot", case.threads("twice")[0].body, PATH, 1)
    case.push({"added.py": None, "old.py": None, "reverted.py": "y = 1\n"})
    identified_as(lambda found, _: replace(found, muted=lint({"quiet.py": files["quiet.py"]}).findings))
    reports = [lint({PATH: files[PATH]})]
    case.run(reports)
    names = ("added", "old", "quiet", "reverted", "twice")
    assert [outcome(case.threads(name)[-1]) for name in names] == [
        *("removed", "removed", "muted", "fixed", "duplicate")
    ]
    assert [thread.path for thread in case.threads() if "Fixed" in thread.body] == ["reverted.py"]
    assert totals(case) == (1, 1, 0)
    assert case.writes(reports) == []


@on_gitlab
@pytest.mark.parametrize(
    ("note", "said"), [("Outdated as of `1234567`.", "outdated"), ("Duplicate of comment 1.", "duplicate")]
)
def test_the_first_releases_notes_claim_no_fix(world, note, said):
    case = Case(world, source("a"))
    case.run()
    (thread,) = case.threads()
    case.pull.edit("bot", thread.id, f"{thread.body.splitlines()[0]}\n{CLOSED}\n\n✅ **{note}**")
    assert outcome(case.threads()[0]) == said


@on_simulators
def test_the_totals_follow_the_threads_with_one_write_a_run(world):
    case = Case(world, source("a", "b", "c"))
    case.run()
    case.pull.resolve(REVIEWER, case.threads("c")[0].id)
    for names, expected in (("bc", (1, 1, 1)), ("abc", (2, 0, 1)), ("", (0, 3, 0))):
        case.push(source(*names))
        assert [operation.action for operation in case.run().operations].count("update_summary") == 1
        assert totals(case) == expected
        assert case.writes() == []


@on_gitlab
def test_a_fixed_finding_that_returns_over_the_limit_is_open(world):
    case = Case(world, source("a"))
    for names in ("b", "ab", None):
        case.run(max_threads=1)
        assert names is None or case.push(source(*names))
    assert (case.open_names(), totals(case)) == (["b"], (2, 0, 0))


@on_gitlab
def test_a_dismissal_in_the_middle_of_a_run_does_not_fail_it(world):
    case = Case(world, source("a"))
    case.run()
    (thread,) = case.threads()
    case.push(source("a", "b"))
    world.front.inject(before=lambda: case.pull.resolve(REVIEWER, thread.id))
    assert case.run().verified


@on_simulators
def test_the_summary_links_to_the_present_line(world):
    case = Case(world, source("a"))
    case.run()
    head = case.push("# Above\n" + source("a"))
    case.run()
    assert links(case.summaries()[0].body)[f"{PATH}:3"].endswith(f"/blob/{head}/{PATH}#L3")


@pytest.mark.parametrize("count", [5, 50, 5000])
def test_the_summary_counts_by_rule_and_says_what_it_leaves_out(count):
    forge = memory.MemoryForge({})
    forge.push({"a.py": "".join(f"x_{n}\n" for n in range(count))})
    found = (Finding("lint", f"R{n % 5}", "a.py", n + 1, "error", "Use `a | b`") for n in range(count))
    context = Context(reports=[Report("lint", tuple(found))])
    asyncio.run(review_run.reconcile(forge, memory.REPO, memory.NUMBER, Settings(), context))
    (summary,) = (comment.body for comment in forge.comments.values() if not comment.thread)
    counts = re.findall(r"lint `R\d` (?:× (\d+)|\| ([\d,]+) \| Use `a ¦ b` \|\n)", summary)
    assert list(map("".join, counts)) == [f"{count // 5:,}"] * 5
    left_out = sum(int(n.replace(",", "")) for n in re.findall(r"… and ([\d,]+) more", summary))
    assert summary.count("`a.py:") + left_out == count
    assert (bool(left_out), "<details>" in summary) == (count == 5000, count > 5)
    assert len(summary.encode()) <= forge.abilities.body_limit


@on_simulators
def test_an_emptied_note_is_folded_until_there_is_another(world):
    case = Case(world, source())
    assert case.writes([], note="") == []
    case.run([], note="Coverage fell.")
    (first,) = case.summaries()
    assert len(case.writes([], note="\n")) == 1
    assert "<summary>This note no longer applies</summary>\n\nCoverage fell." in case.summaries()[0].body
    assert case.writes([], note="") == []
    case.run([], note="Coverage fell.")
    assert case.summaries() == [first]


@on_gitlab
def test_an_emptied_note_leaves_the_findings_in_view(world):
    case = Case(world, source("a"))
    case.run(note="Coverage fell.")
    case.run(note="")
    assert "Coverage" not in case.summaries()[0].body
    assert totals(case) == (1, 0, 0)
    assert is_open(case.threads()[0])


@on_gitlab
def test_a_place_that_the_head_cannot_have_is_no_link(world):
    case = Case(world, source())
    case.run([lint(dict.fromkeys(("/etc/a.py", "../../b.py"), "bad(a)"))], filter="all")
    body = case.summaries()[0].body
    assert ("`/etc/a.py:1`" in body, "`../../b.py:1`" in body, links(body)) == (True, True, {})


@on_gitlab
def test_the_summary_has_the_notices_and_the_filtered_count(world, identified_as):
    notice = "lint could not lint the base, so only added lines count."
    case = Case(world, {PATH: source("a")}, base={"old.py": "bad(old)\n"})
    identified_as(lambda found, _: replace(found, selection=replace(found.selection, notices=[notice])))
    case.run()
    assert f"ℹ️ {notice}" in case.summaries()[0].body
    assert "1 other finding not counted against this change" in case.summaries()[0].body


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_long_text_beyond_ascii_is_stored_intact(world):
    case = Case(world, source())
    for note in ("🔴" * 20_000, "x" + "🔴" * 20_000):
        assert case.run([], note=note).verified
        assert case.summaries()[0].body.endswith(f"\n{note}")
