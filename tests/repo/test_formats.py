"""The plan and the ledger, which every later release must open."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from forgeonce import repo
from forgeonce.errors import InputError
from forgeonce.repo.authoring import write_successor
from forgeonce.repo.plan import Predecessor, tag_of
from forgeonce.repo.plan_file import parse_plan, read_plan
from forgeonce.repo.publishing.ledger import Ledger

PROJECT = "019a0c6e-7d00-7000-8000-000000000001"
PLAN = f"""\
project: {PROJECT}  # made by init
repository: https://git.example.com/acme/shop
forge: gitea
template: ./template
""".encode()
HERE = Path(__file__).parent


def test_the_tag_is_pinned():
    assert tag_of(PROJECT, "sha256:" + "0" * 64) == "forgeonce:c0810f01cbf86612f3e3cfe181282452"


def test_a_plan_as_windows_saves_it():
    source = PLAN + b"values: {python: 3.10}\n"
    plan = parse_plan(b"\xef\xbb\xbf" + source.replace(b"\n", b"\r\n"), "plan")
    assert plan == parse_plan(source, "plan")
    assert (plan.values, plan.visibility, plan.branch) == ({"python": "3.10"}, "private", "main")


def test_the_plan_in_the_docs():
    page = (HERE.parents[1] / "docs/repositories.md").read_text()
    assert (
        parse_plan(re.search(r"```yaml\n(.*?)```", page, re.S)[1].encode(), "docs").values["python"] == "3.10"
    )


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (PLAN + b"forge: github\n", ":5: duplicate key 'forge'"),
        (PLAN + b"values:\n  a: 1\n  a: 2\n", ":7: duplicate key 'a'"),
        (PLAN + b"visibilty: public\n", ":5: unknown key 'visibilty'; did you mean 'visibility'"),
        (PLAN + b"visibility: secret\n", ":5: visibility: must be one of"),
        (PLAN + b"version: 2\n", ":5: version"),
        (PLAN + b"branch: a..b\n", ":5: branch"),
        (PLAN + b'description: "a\\nb"\n', ":5: description"),
        (PLAN + b"values: " + b"[" * 100_000, ":5: "),
        (PLAN.replace(b"/acme/shop", b"/shop"), ":2: repository"),
        (PLAN.replace(b"/shop", b"/shop?tab=readme"), ":2: repository: The URL must end"),
        (PLAN.replace(b"git.example.com/acme/shop", b"codeberg.org/acme/shop/issues"), ":2: repository"),
        (
            PLAN.replace(b"./template", b"{git: 'ssh://me:secret@h/t', commit: %s}" % (b"a" * 40)),
            ":4: template",
        ),
        (PLAN.replace(b"https://", b"https://me:secret@"), ":2: repository: The URL holds credentials"),
        (PLAN.replace(b"./template", b"{git: x, commit: main}"), ":4: template"),
        (PLAN.replace(PROJECT.encode(), b"../up"), ":1: project"),
        (b"", ":1: the file: expected a mapping"),
        (b"#" * 300_000, " is larger"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_given_its_line(source, said):
    with pytest.raises(InputError, match=re.escape("plan.yaml" + said)) as raised:
        parse_plan(source, "plan.yaml")
    assert "me:secret" not in raised.value.detail


@given(st.text() | st.text("0123456789.exo-+_ntrue~<"))
@example("1e3")
@example("0o17")
@example("a\x85b\u2028c\ufeff")
def test_init_keeps_any_text(tmp_path_factory, text):
    folder = tmp_path_factory.mktemp("plan")
    repo.init("https://github.com/acme/shop", folder, plan=folder / "plan.yaml", values={"v": text})
    assert read_plan(folder / "plan.yaml").plan.values == {"name": "shop", "v": text}


@pytest.mark.parametrize(
    "source",
    [
        PLAN,
        PLAN.rstrip(),
        PLAN.replace(b"\n", b"\r\n"),
        b"{" + PLAN.replace(b"  # made by init", b"").replace(b"\n", b", ") + b"}",
    ],
    ids=["plain", "unended", "crlf", "flow"],
)
def test_a_successor_names_all_its_predecessors(tmp_path, source):
    (path := tmp_path / "plan.yaml").write_bytes(source)
    ended = []
    for _ in range(3):
        file = read_plan(path)
        ended.append(Predecessor(file.plan.project, file.head, "a" * 40))
        assert write_successor(file, ended[-1]) == read_plan(path)
    last = read_plan(path)
    assert last.plan.predecessors == tuple(ended)
    assert len({last.plan.project, *(each.project for each in ended)}) == 4
    for kept in (b"# made by init", b"\r\n"):
        assert (kept in last.source) == (kept in source)


def ledger_from(script, folder):
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as db:
        db.executescript(script)
    return Ledger(folder)


def test_a_ledger_of_schema_1_opens(tmp_path):
    ledger = ledger_from((HERE / "ledger-1.sql").read_text(), tmp_path)
    (record,) = ledger.unfinished()
    project = record.projection.project
    assert (record.status, record.write) == ("publication_unknown", "intended")
    assert record.plan == parse_plan(ledger.head(project.id), "plan")
    assert ledger.pushes(("forgeonce-plan.yaml", project.id, "")).heads == (project.head,)
    with pytest.raises(repo.PublicationChanged):
        ledger.change(project.id, lambda old: old.having(status="publishing"))


def test_a_newer_or_damaged_ledger_is_refused(tmp_path):
    with pytest.raises(InputError, match="newer forgeonce"):
        ledger_from("PRAGMA user_version = 2", tmp_path).swap_head(PROJECT, PLAN, None)
    (tmp_path / "ledger.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="damaged"):
        Ledger(tmp_path).record(PROJECT)
