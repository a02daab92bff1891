"""The base's temporary tree: what it borrows, what it leaves alone, and its cache."""

import os
import subprocess
import sys
import time
import venv

import pytest
from harness.projects import RUFF, UNUSED, USED, commit, new, project, write
from harness.simulator import git

import forgeonce
from forgeonce.reports.base.stand_ins import with_all_files

NEW = [("a.py", 1)]
# Reports the first line of `a.py` if the library that it imports says so.
ASKS_PYTHON = "__import__('lib').BROKEN and print('a.py:1:1: error: Broken')"
ASKS_NODE = "require('tool') && require('lib') && console.log('a.py:1:1: error: Broken')"


@pytest.fixture
def shop(tmp_path, monkeypatch):
    base = {"a.py": USED, ".gitignore": "out/\nnode_modules\n", "src/lib.py": "BROKEN = False\n"}
    monkeypatch.chdir(folder := project(tmp_path / "shop", base))
    (tmp_path / "temp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.setenv("FORGEONCE_CACHE_DIR", str(tmp_path / "cache"))
    write(folder, {"a.py": UNUSED})
    return folder


def snapshot(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_nothing_of_the_users_is_written_to(shop, tmp_path, monkeypatch):
    write(shop, {"out/log.txt": "", ".git/hooks/post-index-change": f"#!/bin/sh\ntouch {shop}/hooked\n"})
    (shop / ".git/hooks/post-index-change").chmod(0o755)
    monkeypatch.setenv("GIT_INDEX_FILE", str(shop / ".git/index"))
    monkeypatch.setenv("PLACE", str(shop))
    on_base = "grep -q os.sep a.py && { echo x >>out/log.txt; echo x >$PLACE/a.txt; git add -A; }"
    write(tmp_path, {"meddle": f"{on_base}; true"})
    before = snapshot(shop)
    assert new(f"{RUFF} --no-cache {shop}; sh {tmp_path}/meddle") == NEW
    assert (snapshot(shop), list((tmp_path / "temp").iterdir())) == (before, [])


@pytest.mark.parametrize(
    "place", ["out/lint.txt", "{tmp}/lint.txt", '"$REPORTS"/lint.txt', '"$REPORTS/lint.txt"']
)
def test_the_heads_report_file_is_kept(shop, tmp_path, monkeypatch, place):
    monkeypatch.setenv("REPORTS", str(tmp_path))
    assert new(f"{RUFF} -o {place.format(tmp=tmp_path)}") == NEW
    [report] = tmp_path.rglob("lint.txt")
    assert "`os`" in report.read_text()


@pytest.mark.parametrize(
    "copying", ["| tee {}", "> own.txt; cp own.txt {}; cat own.txt", "| dd of={} && cat {}"]
)
def test_so_is_a_copy_that_the_command_makes_of_it(shop, tmp_path, copying):
    assert new(f"{RUFF} {copying.replace('{}', str(tmp_path / 'lint.txt'))}") == NEW
    assert "`os`" in (tmp_path / "lint.txt").read_text()


def test_a_subfolder_and_a_command_that_calls_git(shop, monkeypatch):
    monkeypatch.chdir(shop / "src")
    assert new(f"ruff=cd .. && git ls-files '*.py' | xargs {RUFF[5:]}") == NEW


@pytest.mark.parametrize("home", ["shop/tools/env", "outside"])
@pytest.mark.parametrize("by_finder", [False, True])
def test_an_editable_install_leads_to_the_bases_code(shop, tmp_path, home, by_finder):
    venv.create(tmp_path / home, symlinks=True)
    [packages] = (tmp_path / home).glob("lib/python*/site-packages")
    finder = f"import sys\nMAPPING = {{'lib': '{shop}/src/lib'}}\nsys.path.append(MAPPING['lib'][:-4])\n"
    files = {"lib.pth": "import __editable___lib\n", "__editable___lib.py": finder}
    write(packages, (files if by_finder else {"lib.pth": f"{shop}/src\n"}) | {"tool.py": ASKS_PYTHON})
    write(tmp_path / home, {"bin/tool": f"#!{tmp_path / home}/bin/python\nimport tool\n"})
    (tmp_path / home / "bin/tool").chmod(0o755)
    write(shop, {"src/lib.py": "BROKEN = True\n"})
    assert new(f"tool={os.path.relpath(tmp_path / home)}/bin/tool") == NEW


def test_node_packages_are_there_and_a_workspace_link_leads_to_the_bases_code(shop):
    commit(shop, {"web/lib/index.js": "module.exports = false"})
    write(shop, {"web/node_modules/tool/package.json": "{}", "web/node_modules/tool/index.js": ""})
    (shop / "web/node_modules/lib").symlink_to(shop / "web/lib")
    write(shop, {"web/lib/index.js": "module.exports = true"})
    assert new(f'tool=cd web && node -e "{ASKS_NODE}"', base="HEAD") == NEW


def test_a_submodule_is_at_the_bases_commit(shop, tmp_path):
    project(tmp_path / "inner", {"lib.py": "BROKEN = False\n"})
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "inner", "inner")
    commit(shop, {})
    commit(shop / "inner", {"lib.py": "BROKEN = True\n"})
    assert new(f'tool=PYTHONPATH=inner {sys.executable} -B -c "{ASKS_PYTHON}"', base="HEAD") == NEW


def test_turning_a_rule_on_makes_only_new_code_count(shop):
    write(shop, {"ruff.toml": 'lint.select = ["ANN201"]\n', "a.py": f"{USED}\n\ndef away():\n    pass\n"})
    assert new() == [("a.py", 9)]


def test_mending_a_syntax_error_does_not_make_the_file_new(shop):
    commit(shop, {"a.py": f"{USED}x = = 1\n", "b.py": USED})
    write(shop, {"a.py": f"{USED}x = y\n"})
    assert new(base="HEAD") == [("a.py", 7)]


def test_a_syntax_error_in_a_changed_file_always_counts(shop):
    commit(shop, {"a.py": "x = = 1\n"})
    write(shop, {"a.py": "x = = 1\ny = 2\n"})
    assert new(base="HEAD") == NEW


def test_the_cache_serves_only_the_same_tool_and_an_intact_entry(shop, tmp_path):
    def runs():
        (tmp_path / "runs").write_text("")
        assert new(f"ruff=sh {tmp_path}/lint") == NEW
        return len((tmp_path / "runs").read_text())

    script = f"printf x >>{tmp_path}/runs; {RUFF[5:]}\n"
    write(tmp_path, {"lint": script})
    assert (runs(), runs()) == (2, 1)
    [entry] = (tmp_path / "cache").glob("*.baseline")
    entry.write_bytes(entry.read_bytes().replace(b"`sys`", b"`os`"))
    assert (runs(), runs()) == (2, 1)
    write(tmp_path, {"lint": f"# Version 2\n{script}"})
    assert runs() == 2


def test_a_failure_is_not_cached_and_a_clean_source_is_not_run_again(shop, tmp_path):
    write(tmp_path, {"lint": f"{RUFF[5:]}; if grep -q os.sep a.py; then kill $$; fi"})
    clean = f"clean=printf x >>{tmp_path}/runs"
    assert forgeonce.check([f"ruff=sh {tmp_path}/lint", clean]).warnings
    assert (list(tmp_path.glob("cache/*.baseline")), (tmp_path / "runs").read_text()) == ([], "x")


def test_a_killed_run_leaves_no_tree_and_no_linter(shop, tmp_path):
    def wait_for(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    os.mkfifo(pipe := tmp_path / "pipe")
    write(tmp_path, {"lint": f"if grep -q os.sep a.py; then exec sleep 600 >{pipe}; fi; {RUFF[5:]}"})
    process = subprocess.Popen(
        [sys.executable, "-m", "forgeonce", "check", f"--exec=ruff=sh {tmp_path}/lint"]
    )
    with pipe.open() as held_by_the_linter:
        process.kill()
        process.wait()
        assert held_by_the_linter.read() == ""
    wait_for(lambda: not list((tmp_path / "temp").iterdir()))


def test_a_linter_that_fixes_is_compared_by_the_text_that_it_leaves(shop):
    commit(shop, {"a.py": "import sys\nimport os\nprint(first)\nprint(second)\n"})
    for _ in ("linted", "from the cache"):
        write(shop, {"a.py": "import sys\nimport os\nprint(first)\nprint(second)\nprint(third)\n"})
        checked = forgeonce.check([f"{RUFF} --fix"], base="HEAD")
        assert [(found.path, found.line) for found in checked.findings] == [("a.py", 3)]
        assert [warning.partition(" while")[0] for warning in checked.warnings] == ["a.py changed"]


@pytest.mark.parametrize(
    "command",
    [
        "CARGO_TARGET_DIR",
        "CARGO_BUILD_BUILD_DIR",
        "GOLANGCI_LINT_CACHE",
        "sh {tmp}/build --target-dir {tmp}/shared",
        "CARGO_TARGET_DIR={tmp}/shared sh {tmp}/build",
    ],
)
def test_a_tool_that_replays_its_last_output_shares_no_folder_with_the_base(
    shop, tmp_path, monkeypatch, command
):
    """Cargo takes a build of one tree for that of another, if it is newer than the sources."""
    variable = command if command.isupper() else "CARGO_TARGET_DIR"
    monkeypatch.setenv(variable, str(tmp_path / "shared"))
    replay = f"mkdir -p $to; test -f $to/said || {RUFF[5:]} >$to/said; cat $to/said; exit 1"
    write(tmp_path, {"build": f"to=${{2:-${variable}}}; {replay}"})
    command = "sh {tmp}/build" if command.isupper() else command
    assert new(f"ruff={command.format(tmp=tmp_path)}") == NEW


@pytest.mark.parametrize("name", ["link.py", "no\u200cjoin.py", "inner/lib.py"])
def test_a_file_whose_text_is_not_a_plain_blob_is_compared_by_its_text(shop, tmp_path, name):
    project(tmp_path / "inner", {"lib.py": "print(first)\nf(second)\n"})
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "inner", "inner")
    (shop / "link.py").symlink_to("inner/lib.py")
    commit(shop, {"no\u200cjoin.py": "print(first)\nf(second)\n"})
    (shop / name).write_text("print(first, 'changed')\n\nf(second)\n")
    assert new(f"{RUFF} '{name}'", base="HEAD") == [(name, 1)]


# Like most linters, it fails on a file that is missing or given twice. Like mypy, it follows imports.
STRICT = """import os, sys
files = [os.path.normpath(os.path.join(top, name)) for path in sys.argv[1:] for top, _, names in
         (os.walk(path) if os.path.isdir(path) else [("", [], [path])]) for name in names]
assert len(set(files)) == len(files)
for file in files:
    for number, line in enumerate(open(file), 1):
        if line.startswith("bad"):
            print(f"{file}:{number}:1: error: Bad")
        elif line == "import legacy\\n" and "legacy.py" not in files:
            files.append("legacy.py")
"""


@pytest.mark.parametrize(
    "names", ["fresh/new.py", "'fresh/new.py' legacy.py", "./fresh/ src", "fresh/*.py leg*.py fresh.py"]
)
def test_a_command_may_name_what_the_change_adds(shop, tmp_path, names):
    moved = "def moved():\n    one = 1\n    two = 2\nbad(moved)\nthree = 3\n"
    write(tmp_path, {"strict.py": STRICT})
    commit(shop, {"legacy.py": "bad(legacy)\n", "gone.py": moved})
    write(shop, {"gone.py": None, "fresh/new.py": f"{moved}import legacy\nbad(new)\n", "fresh.py": ""})
    assert new(f"strict={sys.executable} {tmp_path}/strict.py {names}", base="HEAD") == [("fresh/new.py", 7)]


def test_an_added_file_may_be_named_from_another_folder(shop):
    write(shop, {"src/new.py": "import re\n"})
    assert new(f"ruff=cd src && {RUFF[5:]} new.py ../a.py") == [*NEW, ("src/new.py", 1)]


def test_a_linter_is_not_given_the_files_of_another(shop, tmp_path):
    commit(shop, {"run.sh": "echo $1\n"})
    write(shop, {"b.py": "import re\n"})
    write(tmp_path, {"lint": f'test $# = 1 && {RUFF[5:]} "$@"'})
    shell = "shell=awk '{ print FILENAME \":1:1: error: Unquoted\" }' run.sh"
    assert new(f"ruff=sh {tmp_path}/lint b.py", shell, base="HEAD") == [("b.py", 1)]


def test_a_lint_script_that_the_change_adds_is_not_taken_for_a_file_to_lint(shop):
    commit(shop, {"legacy.py": "bad(legacy)\n"})
    write(shop, {"strict.py": STRICT})
    checked = forgeonce.check([f"strict={sys.executable} -B strict.py legacy.py"], base="HEAD")
    assert (checked.findings, "added lines" in checked.warnings[0]) == ((), True)


@pytest.mark.parametrize(
    ("command", "on_base"),
    [
        ("pre-commit run", "pre-commit run --all-files"),
        ("uvx pre-commit run mypy | tee log", "uvx pre-commit run --all-files mypy | tee log"),
        ("prek run --from-ref origin/main --to-ref=HEAD ruff", "prek run --all-files ruff"),
        ("pre-commit run -a", "pre-commit run -a"),
        ("pre-commit run --files a.py", "pre-commit run --files a.py"),
    ],
)
def test_pre_commit_is_given_every_file_of_the_base_where_none_is_staged(command, on_base):
    assert with_all_files(command) == on_base


def test_the_base_is_checked_out_through_the_clones_own_filters(shop):
    for direction in ("clean", "smudge"):
        git(shop, "config", f"filter.rot.{direction}", "tr a-zA-Z n-za-mN-ZA-M")
    commit(shop, {".gitattributes": "b.py filter=rot\n", "b.py": USED})
    write(shop, {"b.py": UNUSED})
    assert new(base="HEAD") == [("b.py", 1)]
