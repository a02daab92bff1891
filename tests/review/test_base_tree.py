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
