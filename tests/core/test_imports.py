"""What start-up loads, and what the pure modules may touch."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest
from harness.reviewing import Case, source

import forgeonce

PURE = [
    "findings/changed_lines",
    "findings/identity",
    "findings/selection",
    "plan/desired",
    "plan/marker",
    "plan/observed",
    "plan/planner",
    "render/markdown",
    "render/summary",
    "render/thread_text",
]


def loaded(log):
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}


def test_the_version_loads_only_the_command_line():
    command = [sys.executable, "-X", "importtime", "-m", "forgeonce", "--version"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == f"forgeonce {forgeonce.__version__}\n"
    assert loaded(done.stderr) & {"click", "asyncio", "httpx2", "msgspec"} == {"click"}


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_a_review_without_a_policy_loads_no_extra(world):
    done = Case(world, source("a")).command(env={"PYTHONPROFILEIMPORTTIME": "1"})
    costly = {"httpx2", "yaml", "wcmatch", "cel_expr_python", "tree_sitter", "jinja2", "starlette", "sqlite3"}
    assert loaded(done.stderr) & costly == {"httpx2"}


@pytest.mark.parametrize("module", PURE)
def test_the_planning_modules_import_no_means_of_input_or_output(module):
    tree = ast.parse((Path(forgeonce.__file__).parent / "review" / f"{module}.py").read_text())
    names = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    impure = {"asyncio", "os", "pathlib", "random", "subprocess", "time", "datetime", "logging"}
    assert not names & {*impure, "forgeonce.transport.client", "forgeonce.git"}


def test_every_public_name_exists():
    assert all(getattr(forgeonce, name) for name in forgeonce.__all__)
