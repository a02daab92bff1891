"""`forgeonce review` and `forgeonce demo` as a user runs them, and what only some forges do."""

import json
import re
import threading

import pytest
from harness.front import Response
from harness.jobs import actions_env
from harness.reviewing import PATH, Case, finish, is_closed, lint, sarif, source
from harness.simulator import git
from harness.world import AUTHOR, BOT, REVIEWER
from msgspec.structs import replace

from forgeonce import Edit, Finding, InputError, RejectedError, Report, publish_review
from forgeonce.cli import main

on_gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
on_simulators = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)


def test_the_demo_tells_its_story(capsys):
    assert main(["demo"]) == 0
    endings = re.findall(r"(\d+) writes, (.+)", capsys.readouterr().out)
    assert endings == [
        ("3", "verified"),
        ("2", "killed"),
        ("2", "verified"),
        ("5", "verified"),
        ("0", "verified"),
    ]


@on_gitlab
@pytest.mark.parametrize(
    "spoil",
    [
        lambda report: "",
        lambda report: report[:-20],
        lambda report: report.replace(
            '"results"', '"invocations": [{"executionSuccessful": false}], "results"'
        ),
    ],
    ids=["empty", "cut off", "failed run"],
)
def test_a_crashed_linter_closes_nothing(world, tmp_path, spoil):
    case = Case(world, source("a"))
    case.run()
    case.push(source())
    (tmp_path / "lint.sarif").write_text(spoil(sarif(lint(case.files))))
    world.front.reset()
    done = finish(case.start("lint.sarif", "--sha", case.pull.head, "--json"))
    assert (done.returncode, len(world.front.writes), case.open_names()) == (2, 1, ["a"])
    assert "lint.sarif" in json.loads(done.stdout)["detail"]
    assert "lint did not complete" in case.summaries()[0].body
    assert "Traceback" not in done.stderr


@on_gitlab
def test_exit_codes_and_json_on_failure(world):
    case = Case(world, source("a"))
    assert case.command("--fail-on", "error").returncode == 1
    for args, env, code, error in [
        (["--filter", "some"], {}, 2, "usage"),
        (["--sha", "main"], {}, 2, "usage"),
        (["--note", "absent.md"], {}, 2, "bad_note"),
        ([], {"FORGEONCE_TOKEN": ""}, 2, "no_token"),
        ([], {"FORGEONCE_TOKEN": "not-the-token"}, 3, "unauthorized"),
    ]:
        done = case.command("--json", *args, env=env)
        assert (done.returncode, json.loads(done.stdout)["error"]) == (code, error)
        assert "not-the-token" not in done.stdout + done.stderr


@on_gitlab
def test_the_judged_commit_is_the_checkouts_or_must_be_named(world, tmp_path):
    case = Case(world, source("a"))
    with pytest.raises(InputError, match="--sha"):
        case.run(sha=None)
    git(tmp_path, "init")
    git(tmp_path, "commit", "--allow-empty", "-m", "Another commit")
    assert case.run(sha=None).refusal == "sha_moved"
    assert case.run(sha=case.pull.head[:8].upper()).verified


def test_options_are_checked_in_the_api_too():
    with pytest.raises(InputError, match="added, context, file, all"):
        publish_review(filter="diff_context")


def test_a_note_alone_is_a_sticky_comment(world, tmp_path):
    case = Case(world, source())
    for text in ("| a |\r\n|---|\r\n| 1 |\r\n", "## Plan\r\n\r\n\x1b[32m2 to add\x1b[0m\r\n"):
        (tmp_path / "plan.md").write_bytes(text.encode("utf-8-sig"))
        assert finish(case.start("--note", "plan.md")).returncode == 0
    (summary,) = case.summaries()
    assert summary.body.partition("\n\n")[2] == "## Plan\n\n2 to add"
    world.front.reset()
    finish(case.start("--note", "plan.md"))
    assert world.front.writes == []


@on_gitlab
def test_no_text_runs_a_quick_action_or_leaks_a_secret(world, monkeypatch):
    monkeypatch.setenv("DEPLOY_PASSWORD", "hunter2_hunter2")
    attack = f"/close\n\n/approve\r/merge\n\r/close\n```\n/close\nhunter2_hunter2 {world.token()}"
    case = Case(world, source("a"))
    (finding,) = lint(case.files).findings
    nasty = replace(finding, rule=attack, message=attack, edits=(Edit(2, None, 2, None, "/close"),))
    reports = [Report("lint", (nasty, replace(nasty, path=None)))]
    case.run(reports, note=attack, channel="/close")
    assert case.writes(reports, note=attack, channel="/close") == []
    (thread,) = case.threads()
    case.pull.mr.notes[thread.id].body += "\n\n/close\n"
    for again in ([Report("lint", ())], reports):
        case.run(again, channel="/close")
    assert world.quick_actions == []
    assert not any(re.search(b"hunter2|" + world.token().encode(), r.body) for r in world.front.log)
    assert not any("hunter2" in c.body or world.token() in c.body for c in case.pull.comments())


@on_simulators
def test_huge_text_fits_the_forges_limit(world):
    case = Case(world, source(*(f"n{n}" for n in range(300))))
    findings = tuple(replace(f, message=f.message + " <é" * 30_000) for f in lint(case.files).findings[:3])
    findings += tuple(replace(f, message="&" * 900) for f in lint(case.files).findings[3:])
    options = {"note": "é" * 1_000_000, "max_threads": 3}
    assert case.run([Report("lint", findings)], **options).verified
    assert "cut short" in case.summaries()[0].body
    assert case.writes([Report("lint", findings)], **options) == []
    assert case.run([Report("lint", ())]).verified


@pytest.mark.parametrize(
    ("world", "block", "line"),
    [
        ("gitlab", "```suggestion:-0+1\n    good(é)\n```", 2),
        ("github", "```suggestion\n    good(é)\n```", 3),
        ("gitea", "```diff\n-    bad(a)\n-    more()\n+    good(é)\n```", 2),
    ],
    indirect=["world"],
)
def test_a_fix_becomes_the_forges_suggestion(world, block, line):
    case = Case(world, "def f():\n    bad(a)\n    more()\nEND = 1\n")
    (finding,) = lint(case.files).findings
    case.run([Report("lint", (replace(finding, edits=(Edit(2, 5, 3, 11, "good(é)"),)),))])
    (thread,) = case.threads()
    assert (f"\n{block}\n" in thread.body, thread.line) == (True, line)


@on_simulators
def test_one_bad_anchor_loses_nothing(world):
    case = Case(world, source(*"abcdefg"))
    refusal = {
        "gitlab": Response(
            400, {"message": '400 Bad request - Note {:line_code=>["must be a valid line code"]}'}
        ),
        "github": Response(
            422, {"message": "Unprocessable Entity", "errors": ["Line could not be resolved"]}
        ),
    }[world.site.kind]
    world.front.inject(refusal, "lost", times=99, when=lambda request: re.search(rb'line":8\b', request.body))
    assert case.run().verified
    assert case.open_names() == list("abcdefg")
    assert [thread.line for thread in case.threads("c")] == [None]
    assert f"`{PATH}:8`" in case.threads("c")[0].body
    assert case.writes() == []


@on_simulators
def test_a_lagging_head_is_waited_for(world):
    case = Case(world, source("a"))
    case.run()
    world.head_lag = 4
    head = case.push(source("a", "b"))
    assert case.run(sha=head).verified
    assert case.open_names() == ["a", "b"]


@on_gitlab
def test_a_resolution_by_a_push_is_not_a_dismissal(world):
    case = Case(world, source("a"))
    case.pull.project.settings["resolve_outdated_diff_discussions"] = True
    case.run()
    case.push(source())
    assert case.threads()[0].resolved_by == AUTHOR
    case.run()
    assert is_closed(case.threads()[0])
    case.push(source("a"))
    case.run()
    assert case.open_names() == ["a"]


@on_gitlab
def test_moving_a_line_does_not_let_the_push_dismiss_its_finding(world):
    pad = "".join(f"pad_{n} = 0\n" for n in range(9))
    case = Case(world, "bad(a)\nbad(b)\n" + pad)
    case.pull.project.settings["resolve_outdated_diff_discussions"] = True
    case.run()
    case.pull.resolve(AUTHOR, case.threads("b")[0].id)
    case.push(pad + "bad(a)\nbad(b)\n")
    assert case.open_names() == []
    case.run()
    assert (case.open_names(), len(case.threads()), case.writes()) == (["a"], 2, [])


@on_gitlab
@pytest.mark.parametrize("machine", [True, False])
def test_a_bots_late_resolve_is_undone_and_a_persons_own_token_keeps_its_dismissals(world, machine):
    world.accounts[BOT].bot = machine
    case = Case(world, source("a"))
    case.run()
    case.pull.resolve(BOT, case.threads()[0].id)
    case.run()
    assert case.open_names() == (["a"] if machine else [])


@on_simulators
@pytest.mark.parametrize("diff_first", [True, False])
def test_a_push_between_the_first_reads_never_pairs_a_head_with_another_diff(world, diff_first):
    case = Case(world, source())
    old, pushed = case.pull.head, threading.Event()
    new = case.push(source("a"))
    case.pull.force_push(old)
    reads = [lambda r: r.path.endswith(("/changes", "/files")), lambda r: r.path.endswith("s/1")]
    early, late = reads if diff_first else reads[::-1]
    world.front.inject(when=early, after=lambda: (case.pull.force_push(new), pushed.set()))
    world.front.inject(when=late, before=pushed.wait)
    if diff_first:
        assert case.run(sha=new).totals.posted == 1
    else:
        assert (case.run([lint({})], sha=old).refusal, world.front.writes) == ("sha_moved", [])


@on_gitlab
def test_threads_in_files_that_the_forge_left_out_stay(world):
    case = Case(world, {"a.py": source("a"), "z.py": source("z")})
    case.run()
    world.max_diff_files = 1
    case.push({"a.py": source(), "z.py": source("y")})
    receipt = case.run(fail_on="error")
    assert (case.open_names(), receipt.gate_failed, receipt.totals.listed) == (["z"], True, 1)
    assert "cut the diff short" in receipt.warnings[0]


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_github_batches_and_closes_by_note_without_the_permission(world):
    world.contents_write = False
    case = Case(world, source(*(f"n{n}" for n in range(50))))
    assert len(case.writes()) == 3
    assert case.writes() == []
    case.push(source(*(f"n{n}" for n in range(48))))
    (warning,) = case.run().warnings
    assert "contents: write" in warning
    assert (len(case.open_names()), case.writes()) == (48, [])


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_a_listing_that_lags_is_read_again_not_written_again(world):
    world.listing_lag = 2
    case = Case(world, source("a"))
    assert len(case.writes()) == 2


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_a_leftover_pending_review_is_discarded_and_a_persons_draft_is_not(world):
    case = Case(world, source("a"))
    case.run()

    def leave_pending(body):
        review = {
            "event": "PENDING",
            "body": "Draft",
            "comments": [{"path": PATH, "new_position": 2, "body": body}],
        }
        world.api("POST", f"repos/{case.pull.repo}/pulls/{case.pull.number}/reviews", review, BOT)

    leave_pending(case.threads()[0].body)
    case.push(source("a", "b"))
    assert case.run().operations[0].action == "discard_pending"
    assert case.open_names() == ["a", "b"]

    leave_pending("My own thoughts")
    case.push(source("a", "b", "c"))
    world.front.reset()
    with pytest.raises(RejectedError, match="unsubmitted review"):
        case.run()
    assert world.front.writes == []


@on_gitlab
def test_the_record_is_written_first_and_is_repeatable(world, tmp_path):
    case = Case(world, source("a"))
    record = tmp_path / "record.json"
    seen = []
    world.front.inject(before=lambda: seen.append(record.read_bytes()))
    case.run(record=record)
    case.pull.resolve(REVIEWER, case.threads()[0].id)
    case.run(record=record)
    assert seen == [record.read_bytes()]
    assert json.loads(seen[0])["source"] == case.pull.head


@on_gitlab
def test_an_old_commits_blocking_finding_still_blocks(world):
    policy = "version: 1\nreports:\n  semgrep:\n    effects: {error: block}\n"
    case = Case(world, source("a"), base={".forgeonce.yaml": policy})
    old, report = case.pull.head, lint(case.files, "Semgrep OSS")
    case.push({"more.txt": "More\n"})
    receipt = case.run([report], sha=old)
    assert (receipt.refusal, receipt.decision, receipt.gate_failed) == ("sha_moved", "BLOCK", True)


@on_gitlab
def test_a_closed_merge_request_is_left_alone(world):
    case = Case(world, source("a"))
    case.pull.mr.state = "closed"
    receipt = case.run(
        [Report("lint", (Finding("lint", None, None, None, "error", "Bad"),))], fail_on="error"
    )
    assert (world.front.writes, receipt.gate_failed) == ([], True)
    assert "is closed" in receipt.warnings[0]


@pytest.mark.parametrize("world", ["github"], indirect=True)
@pytest.mark.parametrize("event", ["pull_request_target", "pull_request"])
def test_linting_another_checkout_does_not_read_as_everything_fixed(world, tmp_path, event):
    case = Case(world, source("a"))
    case.run()
    git(tmp_path, "init")
    git(tmp_path, "commit", "--allow-empty", "-m", "The base")
    env = actions_env(world, case.pull, tmp_path, event)
    done = finish(case.start("--exec", "lint=true", "--json", env=env))
    assert (done.returncode, json.loads(done.stdout)["error"]) == (2, "wrong_checkout")
    assert case.open_names() == ["a"]


@on_simulators
def test_a_diff_that_lags_the_head_is_waited_for(world):
    case = Case(world, source())
    case.run()
    is_diff = lambda request: request.path.endswith(("/changes", "/files"))  # noqa: E731
    stale = world.front.handler(next(filter(is_diff, world.front.log)))
    case.push(source("a"))
    world.front.inject(stale, when=is_diff, times=3)
    assert case.run().totals.posted == 1
