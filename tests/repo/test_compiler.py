import os
import re
import subprocess
import sys

import pytest
from harness.publication import tree_of, write_files
from harness.simulator import git, git_commit
from harness.world import Special

from forgeonce import repo
from forgeonce.errors import InputError
from forgeonce.repo.plan_file import read_plan
from forgeonce.repo.templates import rendering
from forgeonce.repo.templates.compiler import compile_plan
from forgeonce.transport.outcomes import Limits

PLAN = """\
project: 019a0c6e-7d00-7000-8000-000000000001
repository: https://git.example.com/acme/shop
forge: gitea
template: {template}
values: {values}
"""


@pytest.fixture
def build(tmp_path):
    def build(files, values="{name: shop}", template="./template"):
        write_files(tmp_path / "template", files)
        (plan := tmp_path / "plan.yaml").write_text(PLAN.format(template=template, values=values))
        file, out = read_plan(plan), tmp_path / "out"
        compile_plan(file.plan, file.head, out, base=tmp_path, private=[plan], login=None, limits=Limits())
        assert git(out, "fsck", "--strict") == ""
        return {path: entry.content for path, entry in tree_of(out).items()}

    return build


def test_the_commit_is_pinned_whatever_the_machine(tmp_path, monkeypatch):
    settings = (
        "[core]\nautocrlf = true\nignorecase = true\n[user]\nname = Other\n[i18n]\ncommitEncoding = latin1\n"
    )
    files = {"a.txt": "one\r\n", "A.txt": "two\n", "bin/{{ name }}.jinja": Special("100700", b"{{ name }}\n")}
    write_files(tmp_path, {".gitconfig": settings, ".config/git/attributes": "* text\n"})
    write_files(tmp_path / "template", files)
    (tmp_path / "plan.yaml").write_text(PLAN.format(template="./template", values="{name: shop}"))
    hostile = {"HOME": tmp_path, "GIT_DIR": "/nowhere", "GIT_DEFAULT_HASH": "sha256", "TZ": "Asia/Tokyo"}
    hostile |= {"GIT_COMMITTER_DATE": "1 +0100", "GIT_CONFIG_PARAMETERS": "'core.ignorecase=true'"}
    plain = repo.preview(tmp_path / "plan.yaml")
    for name, value in hostile.items():
        monkeypatch.setenv(name, str(value))
    assert repo.preview(tmp_path / "plan.yaml") == plain
    assert [(file.path, file.mode) for file in plain.files][-1] == ("bin/shop", "100755")
    # Publications that lost their ledger are recognised by this. A change needs a new compiler version.
    assert (plain.compilation.compiler, plain.compilation.commit) == (
        1,
        "379d71946c33c15a1518a60f3750eceb6875c920",
    )


def test_jinja_files_and_paths_are_rendered(build):
    files = {
        "{{ name }}/a.txt.jinja": "{{ name }}\n\n",
        "crlf.jinja": "\ufeff{{ name }}\r\nb\r\n",
        "plain.txt": "{{ name }}",
        "{% if docker %}Dockerfile{% endif %}": "x",
        "{% if not docker %}bare{% endif %}/file": "x",
    }
    assert build(files, "{name: shop, docker: false}") == {
        "shop/a.txt": b"shop\n\n",
        "crlf": "\ufeffshop\r\nb\r\n".encode(),
        "plain.txt": b"{{ name }}",
        "bare/file": b"x",
    }


def test_values_arrive_as_they_were_written(build):
    written = "no, on, 1.10, 3.12, 0755, 0x1F, 1e3, +1, .5, .inf, -7, 2024-01-02, true, 123456789012345678901"
    rendered = build(
        {"a.jinja": "{% for x in all %}{{ x }}, {% endfor %}{{ port + 1 }}"},
        f"{{é: é😀, all: [{written}], port: 80}}",
    )
    assert rendered == {"a": f"{written}, 81".encode()}


@pytest.mark.parametrize(
    ("name", "content", "value", "cause"),
    [
        ("a.jinja", "{{ missing }}", "x", "'missing' is undefined"),
        ("a.jinja", "{{ [missing] }}", "x", "'missing' is undefined"),
        ("a.jinja", "{{ v }}", "null", "null"),
        ("a.jinja", "{{ 'v' ~ v }}", "null", "null"),
        ("a.jinja", "{{ v | join(',') }}", "[a, null]", "null"),
        ("a.jinja", "\n\n{{ missing | tojson }}", "x", "line 3: 'missing' is undefined"),
        ("a.jinja", "{{ 'v' ~ v | map('upper') }}", "x", "not text"),
        ("a.jinja", "{{ (v * 2 * 10**9) | length }}", "x", "too much memory"),
        ("a.jinja", "{{ v | center(2 * 10**9) | length }}", "x", "too much memory"),
        ("a.jinja", "\n{% if %}", "x", "line 2"),
        ("a.jinja", b"\xff", "x", "decode"),
        ("a.jinja", "{{ v.__class__ }}", "x", "unsafe"),
        ("a.jinja", "{{ v | random }}", "x", "random"),
        ("a.jinja", "{{ lipsum() }}", "x", "lipsum"),
        ("a.jinja", "{{ v.upper }}", "x", "not text"),
        ("a.jinja", "{% include 'other' %}", "x", "loader"),
        ("{{ missing }}.txt", "", "x", "'missing' is undefined"),
        ("{{ v }}", "", "../up", "leaves the tree"),
        ("{{ v }}", "", "/etc/up", "leaves the tree"),
        ("{{ v }}", "", r"'a\..\b'", "leaves the tree"),
        ("{{ v }}/a", "", "''", "empty name"),
        ("{{ v }}", "", ".git/config", "enters .git"),
        ("a/{{ v }}/b", "", ".GIT", "enters .git"),
        ("{{ v }}/b", "", "'git~1'", "enters .git"),
        ("{{ v }}/b", "", r'".g\u200cit. "', "enters .git"),
        ("sub/.git/config", "", "x", "enters .git"),
        ("{{ v }}", "", "other", "both become"),
        ("{{ v }}", "", "other/inner", "also a file"),
        (".gitmodules", Special("120000", b"other"), "x", "symlink"),
    ],
)
def test_a_bad_file_is_named(build, name, content, value, cause):
    with pytest.raises(InputError, match=f"{re.escape(repr(name))}.*{cause}"):
        build({name: content, "other": "x"}, f"{{v: {value}}}")


def test_what_is_not_a_template_is_refused(build, tmp_path):
    with pytest.raises(InputError, match="not a folder"):
        build({})
    (tmp_path / "template").mkdir()
    with pytest.raises(InputError, match="no files"):
        repo.preview(tmp_path / "plan.yaml")
    with (tmp_path / "template/huge").open("wb") as file:
        file.truncate(2**27)
    with pytest.raises(InputError, match=r"'huge'.*more than"):
        repo.preview(tmp_path / "plan.yaml")
    os.mkfifo(tmp_path / "template/pipe")
    with pytest.raises(InputError, match="'pipe'"):
        repo.preview(tmp_path / "plan.yaml")


def test_a_checkout_gives_neither_its_history_nor_what_it_ignores(build, tmp_path):
    files = {".gitignore": ".env\n*.log\nvenv/\n", "logs/tracked.log": "x", "new.txt": "x"}
    folder = write_files(
        tmp_path / "template", files | {".env": "secret", "logs/a.log": "", "venv/lib/a": ""}
    )
    git(folder, "init")
    git(folder, "add", "--force", ".gitignore", "logs/tracked.log")
    assert build({}).keys() == files.keys()


def test_a_template_that_holds_the_plan_and_the_ledger_gives_neither(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, {"a.txt": "x"}))
    repo.init("https://github.com/acme/shop", ".")
    repo.push()
    assert (tmp_path / ".forgeonce/.gitignore").read_text() == "*\n"
    assert [file.path for file in repo.preview().files] == ["a.txt"]


def test_a_git_template_gives_the_tree_of_its_commit(tmp_path):
    (origin := tmp_path / "origin").mkdir()
    git(origin, "init", "--bare")
    special = {"run": Special("100755", b"x"), "link": Special("120000", b"run")}
    files = {**special, "lib": Special("160000", b"a" * 40), ".gitattributes": "* export-ignore\n"}
    commit = git_commit(origin, "main", files)
    git_commit(origin, "main", {"newer": "x"}, commit)
    plan = tmp_path / "plan.yaml"
    plan.write_text(PLAN.format(template=f"{{git: ./origin, commit: {commit}}}", values="{}"))
    assert repo.preview(plan).compilation.tree == git(origin, "rev-parse", f"{commit}^{{tree}}")
    for wrong in (f"{commit}, path: absent", "b" * 40):
        plan.write_text(PLAN.format(template=f"{{git: ./origin, commit: {wrong}}}", values="{}"))
        with pytest.raises(InputError, match="origin"):
            repo.preview(plan)


@pytest.mark.parametrize(
    "endless",
    ["{{ 9 ** (9 ** 9) }}", "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"],
)
def test_a_file_that_renders_for_ever_is_named(build, monkeypatch, endless):
    monkeypatch.setattr(rendering, "MAX_SECONDS", 0.2)
    with pytest.raises(InputError, match=r"'a\.jinja'.*more than 0\.2 s"):
        build({"a.jinja": endless})


def test_a_null_can_be_tested_and_written_as_json(build):
    source = "{{ v is none }} {{ v == none }} {{ v or 'x' }} {{ v | default('y', true) }} {{ [v] | tojson }}"
    assert build({"a.jinja": source}, "{v: null}") == {"a": b"true true x y [null]"}


def test_a_set_has_one_order_in_every_process(build, tmp_path):
    build({"a.jinja": "{{ (v.keys() - ['a']) | join }}"}, "{v: {a: 1, b: 1, c: 1, d: 1, e: 1, f: 1, g: 1}}")
    command = [
        sys.executable,
        "-m",
        "forgeonce",
        "repo",
        "publish",
        "--dry-run",
        "--json",
        "--plan",
        "plan.yaml",
    ]
    runs = (
        subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": n}) for n in "12"
    )
    assert len(set(runs)) == 1


def test_a_folder_within_a_checkout_keeps_back_what_that_ignores(build, tmp_path, caplog):
    caplog.set_level("INFO", "forgeonce")
    files = {".gitignore": "*.log\n", "tracked.log": "x", "new/a.txt": "x"}
    write_files(tmp_path / "template", files | {".env": "secret", "new/.env": "secret", "a.log": ""})
    write_files(tmp_path, {".gitignore": ".env\n"})
    git(tmp_path, "init")
    repo.init("https://github.com/acme/shop", tmp_path / "template", plan=tmp_path / "first.yaml")
    assert [f.path for f in repo.preview(tmp_path / "first.yaml").files] == [".gitignore", "new/a.txt"]
    git(tmp_path, "add", "--force", "template/tracked.log")
    assert build({}).keys() == files.keys()
    assert "Left out 'new/.env'" in caplog.text


def test_a_folder_that_a_checkout_ignores_whole_is_a_plain_folder(build, tmp_path):
    write_files(tmp_path, {".gitignore": "template/\n"})
    git(tmp_path, "init")
    assert build({"a/b.txt": "x"}) == {"a/b.txt": b"x"}
