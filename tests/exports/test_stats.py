"""`forgeonce stats`, on the threads that real reviews leave."""

import json
import os
from pathlib import Path

import pytest
from harness.github import make_world as make_github
from harness.gitlab import make_world as make_gitlab
from harness.reviewing import PATH, QUICK, Case, lint, source, subject
from harness.world import AUTHOR, BOT, FORMER_BOT, OWNER, REVIEWER
from msgspec.structs import astuple

from forgeonce import Finding, Report, stats
from forgeonce.cli import main
from forgeonce.errors import RejectedError

STORED = Path(__file__).parents[1] / "first_release/stored"
simulated = pytest.mark.parametrize("world", ["gitlab", "github"], indirect=True)
gitlab = pytest.mark.parametrize("world", ["gitlab"], indirect=True)
EVER = 10**9


@pytest.fixture(autouse=True)
def outside_any_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def url(world, path):
    return f"{world.site.url}/{path}"


def counted(world, path, user=REVIEWER, **options):
    found = stats([url(world, path)], token=world.token(user), limits=QUICK, **{"since": EVER, **options})
    return [astuple(row) for row in found.rules]


def test_each_finding_counts_once_with_a_persons_token(world, monkeypatch, capsys):
    case = Case(world, source("fixed", "dismissed", "open", "edited"))
    case.run()
    case.pull.resolve(REVIEWER, case.threads("dismissed")[0].id)
    case.push(case.files[PATH].replace("bad(fixed)", "good()").replace("bad(edited)", "bad(edited, 2)"))
    case.run()
    original = case.threads("open")[0]
    case.pull.comment(BOT, original.body, PATH, original.line)
    case.run()
    assert len(case.threads("edited")) == len(case.threads("open")) == 2
    odd = Finding("My *Lint*", "@scope/no-var", PATH, 1, None, "Odd", rule_url="https://example.com/rule")
    case.run([Report(odd.source, (odd, Finding(odd.source, None, PATH, None, None, "Whole")))], channel="b c")
    for person in (REVIEWER, AUTHOR):
        case.pull.comment(person, case.summaries()[0].body)
        case.pull.resolve(person, case.pull.comment(person, original.body, PATH, 4))

    world.front.reset()
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token(REVIEWER))
    address = url(world, case.pull.repo)
    assert main(["stats", address, f"{address}.git", "--since", "9999", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == [
        {"source": "lint", "rule": "B1", "posted": 4, "open": 2, "fixed": 1, "dismissed": 1},
        {"source": "My *Lint*", "rule": None, "posted": 1, "open": 1, "fixed": 0, "dismissed": 0},
        {"source": "My *Lint*", "rule": "@scope/no-var", "posted": 1, "open": 1, "fixed": 0, "dismissed": 0},
    ]
    assert (
        f"[1/1] {case.pull.repo}: 6 findings\nCounted the threads of {world.login(BOT)} in 1 " in printed.err
    )
    assert world.front.writes == []
    assert main(["stats", address, "--since", "9999"]) == 0
    assert capsys.readouterr().out.splitlines()[1].split() == ["lint", "B1", "4", "2", "1", "1", "25%"]


def test_many_merge_requests_take_few_requests_and_an_owner_covers_them(world):
    first = Case(world, source("a"))
    cases = [first, *(Case(world, source("a"), beside=first.pull) for _ in range(4))]
    Case(world, source("never_reviewed"), beside=first.pull)
    tool = f"of-{first.pull.repo.partition('/')[2]}"  # Tests share the owner on Gitea.
    for case in cases:
        case.run([lint(case.files, tool)])
    world.front.reset()
    assert counted(world, first.pull.repo, forge=world.site.kind) == [(tool, "B1", 5, 5, 0, 0)]
    signed_in = [request for request in world.front.log if "authorization" in request.headers]
    assert len(signed_in) == {"github": 2, "gitlab": 3 + 5, "gitea": 3 + 2 * 5}[world.site.kind]
    assert (tool, "B1", 5, 5, 0, 0) in counted(world, OWNER)


@simulated
def test_former_bots_are_found_and_forgers_are_not(world):
    earlier = Case(world, source("a", "b"))
    earlier.run(user=FORMER_BOT)
    earlier.push(source("a", "c"))
    earlier.run(former_bots=[world.login(FORMER_BOT)])
    forged = Case(world, source("a"), beside=earlier.pull)
    forged.run([lint(forged.files, "forged")], user=AUTHOR)
    forged.pull.comment(BOT, earlier.threads()[0].body, PATH, 2)  # Its marker is another merge request's.
    forged.pull.comment(BOT, "<!-- assent:marker {cut off")
    forged.run()
    repo = earlier.pull.repo
    assert counted(world, repo) == [("lint", "B1", 4, 3, 1, 0)]
    assert counted(world, repo, bots=[world.login(BOT)]) == [("lint", "B1", 2, 2, 0, 0)]
    assert ("forged", "B1", 1, 1, 0, 0) in counted(world, repo, former_bots=[world.login(AUTHOR).upper()])
    found = stats([url(world, repo)], token=world.token(), since=EVER, former_bots=["nobody"])
    assert [warning.partition(".")[0] for warning in found.warnings] == [
        "No comment by nobody was found",
        f"Threads by {world.login(AUTHOR)} were not counted",
    ]


def test_the_bot_opened_the_merge_request_and_a_person_copied_its_comments(world):
    case = Case(world, source("fixed", "dismissed", "open"))
    case.run(user=AUTHOR)
    threads = {subject(each): each for each in case.pull.comments() if each.thread}
    (summary,) = (each for each in case.pull.comments() if not each.thread)
    case.pull.resolve(REVIEWER, threads["dismissed"].id)
    case.pull.comment(REVIEWER, summary.body)
    case.pull.resolve(REVIEWER, case.pull.comment(REVIEWER, threads["open"].body, PATH, 1))
    case.push(source("dismissed", "open"))
    case.run(user=AUTHOR)
    for user in (AUTHOR, REVIEWER, BOT):
        assert counted(world, case.pull.repo, user) == [("lint", "B1", 3, 1, 1, 1)]


@simulated
def test_a_bot_whose_summary_was_deleted(world):
    (case := Case(world, source("a"))).run()
    case.pull.delete(case.summaries()[0].id)
    assert counted(world, case.pull.repo) == [("lint", "B1", 1, 1, 0, 0)]


@gitlab
def test_deleting_the_file_is_a_fix(world):
    (case := Case(world, {PATH: source("a"), "other.py": source("b")})).run()
    case.push({PATH: None})
    case.run()
    assert counted(world, case.pull.repo) == [("lint", "B1", 2, 1, 1, 0)]


@gitlab
def test_after_a_rename_a_fix_an_edit_and_a_suppression_each_count_once(world):
    (case := Case(world, text := source("fixed", "edited", "silenced", "open"))).run()
    case.push({PATH: None, "new.py": text})
    case.run()
    text = text.replace("bad(fixed)", "good()").replace("bad(edited)", "bad(edited, 2)")
    case.push({"new.py": text.replace("bad(silenced)", "bad(silenced)  # noqa: B1")})
    case.run([Report("lint", tuple(f for f in lint(case.files).findings if "silenced" not in f.message))])
    assert counted(world, case.pull.repo) == [("lint", "B1", 4, 2, 1, 1)]


@gitlab
def test_to_undo_an_edit_fixes_nothing(world):
    (case := Case(world, source("a"))).run()
    for names in ("a, 1", "a"):
        case.push(source(names))
        case.run()
    assert case.writes() == []
    assert counted(world, case.pull.repo) == [("lint", "B1", 1, 1, 0, 0)]


@simulated
def test_since_leaves_out_what_has_not_changed(world):
    cases = [first := Case(world, source("old")), Case(world, source("a", "b"), beside=first.pull)]
    for case, moment in zip(cases, ("2001-01-01T00:00:00Z", "2999-01-01T00:00:00Z"), strict=True):
        case.run()
        if world.site.kind == "gitlab":
            case.pull.mr.updated_at = moment
        else:
            case.pull.updated = moment
    assert (counted(world, first.pull.repo, since=7)[0][2], counted(world, first.pull.repo)[0][2]) == (2, 3)


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_more_threads_and_pull_requests_than_one_query_brings(world):
    world.token_kind = "actions"
    case = Case(world, source(*(f"n{n}" for n in range(30))))
    case.run()
    for _ in range(41):
        world.open({}, {"a": "b\n"}, beside=case.pull)
    assert counted(world, case.pull.repo, bots=["github-actions[bot]"]) == [("lint", "B1", 30, 30, 0, 0)]


@simulated
def test_the_first_releases_threads(world):
    stored = json.loads((STORED / f"review-{world.site.kind}.json").read_bytes())
    pull = world.open(stored["base"], stored["pushes"][0])
    for comment in stored["comments"]:
        made = pull.comment(BOT, comment["body"], *((PATH, 2) if comment["thread"] else ()))
        if comment["resolved_by"]:
            pull.resolve(comment["resolved_by"], made)
    assert counted(world, pull.repo) == [
        ("lint", "B1", 8, 5, 1, 2),
        ("policy", "partitions-only-grow", 2, 1, 0, 1),
        ("My Lint", None, 1, 1, 0, 0),
        ("My Lint", "@scope/no-var", 1, 1, 0, 0),
        ("policy", "ask", 1, 1, 0, 0),
        ("policy", "keep", 1, 1, 0, 0),
    ]


def test_an_unreadable_repository_loses_no_other(world, monkeypatch, capsys):
    (case := Case(world, source("a"))).run()
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    missing = [url(world, f"{OWNER}/gone"), url(world, "nobody")]
    assert main(["stats", *missing, url(world, case.pull.repo), "--since=9999", "--json"]) == 3
    printed = capsys.readouterr()
    assert [row["posted"] for row in json.loads(printed.out)] == [1]
    assert f"error: {OWNER}/gone is not counted" in printed.err and "error: nobody is not" in printed.err
    assert main(["stats", *missing, "--json"]) == 3
    assert json.loads(capsys.readouterr().out)["error"] == "not_found"


@gitlab
def test_a_subgroup_is_an_owner(world):
    inside, outside = Case(world, source("a")), Case(world, source("b"))
    for case in (inside, outside):
        case.run()
    world.group(f"{OWNER}/team/deep")
    world.rename_repository(inside.pull.repo, f"{OWNER}/team/deep/shop")
    for path, posted in (
        (f"groups/{OWNER}/team", 1),
        (f"{OWNER}/team/deep/shop/-/merge_requests", 1),
        (OWNER, 2),
    ):
        assert counted(world, path)[0][2] == posted


@gitlab
@pytest.mark.parametrize(
    ("args", "code"),
    [
        (["{}/acme", "--since=0"], "usage"),
        (["{}/acme", "https://elsewhere.invalid/acme"], "usage"),
        (["{}/acme", "ftp://localhost/acme"], "bad_url"),
        (["{}/"], "bad_url"),
        (["{}/acme/%2E%2E"], "bad_url"),
        (["acme/shop"], "bad_url"),
        (["{}/acme"], "no_token"),
    ],
)
def test_bad_input(world, capsys, args, code):
    assert main(["stats", *(arg.format(world.site.url) for arg in args), "--json"]) == 2
    assert json.loads(capsys.readouterr().out)["error"] == code


@gitlab
def test_an_owner_with_one_repository_is_told_in_the_singular(world, caplog):
    Case(world, source("a"))
    with caplog.at_level("INFO", "forgeonce"):
        counted(world, OWNER)
    assert f"{OWNER} has 1 repository with merge requests enabled." in caplog.messages


@pytest.fixture
def others(tmp_path_factory):
    """Two more forges: a GitLab under a sub-path, and a GitHub."""
    with (
        make_gitlab(tmp_path_factory.mktemp("forge"), "/gitlab") as one,
        make_github(tmp_path_factory.mktemp("forge")) as other,
    ):
        yield one, other


def credentials(world):
    sent = (request.headers for request in world.front.log)
    names = ("authorization", "private-token")
    return {headers[name].split()[-1] for headers in sent for name in names if name in headers}


def test_several_forges_each_get_only_their_own_token(world, others, monkeypatch, capsys):
    worlds, args = (world, *others), []
    for name in ("FORGEONCE_TOKEN", "GITLAB_TOKEN", "GITHUB_TOKEN", "GITEA_TOKEN"):
        monkeypatch.setenv(name, "for-no-named-host")
    for at, (each, user) in enumerate(zip(worlds, (REVIEWER, AUTHOR, BOT), strict=True)):
        (case := Case(each, source("a"))).run()
        monkeypatch.setenv(f"SECRET_{at}", each.token(user))
        args += [url(each, case.pull.repo), "--token-for", f"{each.site.url}/=SECRET_{at}"]
        each.front.reset()
    assert main(["stats", *args, "--since=9999", "--json"]) == 0
    printed = capsys.readouterr()
    assert [row["posted"] for row in json.loads(printed.out)] == [3]
    assert "in 3 repositories" in printed.err and f"{args[0]}: 1 finding" in printed.err
    tokens = [os.environ[f"SECRET_{at}"] for at in range(3)]
    assert len(set(tokens)) == 3
    assert list(map(credentials, worlds)) == [{token} for token in tokens]


def test_a_forge_that_refuses_its_token_loses_no_other(others):
    good, bad = others
    Case(good, source("a")).run()
    tokens = {good.site.url: good.token(), bad.site.url: "expired-token"}
    found = stats([url(bad, OWNER), url(good, OWNER)], tokens=tokens, since=EVER, limits=QUICK)
    assert [row.posted for row in found.rules] == [1]
    assert {name: error.code for name, error in found.unread.items()} == {bad.site.url: "unauthorized"}


def test_if_nothing_can_be_read_each_failure_is_named(others):
    tokens = {each.site.url: "expired-token" for each in others}
    with pytest.raises(RejectedError) as raised:
        stats([url(each, OWNER) for each in others], tokens=tokens, limits=QUICK)
    assert [line.split()[0] for line in raised.value.detail.splitlines()] == sorted(tokens)


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["{a}/acme", "{b}/acme"], "--token-for"),
        (["{a}/acme", "{b}/acme", "--token-for={a}=SECRET"], "No token is named for {b}/acme"),
        (["{a}2/acme", "--token-for={a}=SECRET"], "No token is named"),
        (["{a}", "--token-for={a}=SECRET"], "does not name a repository"),
        (["{b}/acme/shop", "--token-for={b}/acme=SECRET"], "{b}/acme did not answer"),
        (["{a}/acme", "--token-for={a}=SECRET", "--token-for={a}/=FORGEONCE_TOKEN"], "two tokens"),
        (["{a}/acme", "--token-for={a}=SECRET", "--token-for={a}=FORGEONCE_TOKEN"], "two tokens"),
        (["{a}/acme", "--token-for={a}=pasted-token"], "is not set"),
        (["{a}/acme", "--token-for=pasted-token"], "FORGE_URL=VARIABLE"),
        (["{a}/acme", "--token-for=pasted-token=="], "FORGE_URL=VARIABLE"),
    ],
)
def test_no_token_is_sent_unless_each_has_its_place(others, args, said, monkeypatch, capsys):
    monkeypatch.setenv("FORGEONCE_TOKEN", "for-no-named-host")
    monkeypatch.setenv("SECRET", others[0].token())
    sites = {"a": others[0].site.url, "b": others[1].site.url}
    assert main(["stats", *(arg.format(**sites) for arg in args)]) == 2
    printed = capsys.readouterr().err
    assert said.format(**sites) in printed and "pasted-token" not in printed
    assert list(map(credentials, others)) == [set(), set()]
