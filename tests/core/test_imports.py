"""What start-up loads, and what the pure modules may touch."""

import ast
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from harness.reviewing import Case, source

import forgeonce

ROOT = Path(forgeonce.__file__).parent
READERS = {"committed_files", "coverage", "placement"}
SAYS_IT_IS_PURE = re.compile(r"\bPure\b")
CANNOT_BE_CHECKED = {
    # Importing these runs their package's `__init__.py`, which is not pure.
    "forgeonce.reports.base.settings_files",
    "forgeonce.review.exports.entries",
    # Their records have dates, and `datetime` can read the clock.
    "forgeonce.review.stats.authors",
    "forgeonce.review.stats.tally",
}


def declared_pure():
    """The modules whose opening says "Pure", or whose package's does."""
    for path in ROOT.rglob("*.py"):
        if SAYS_IT_IS_PURE.search(ast.get_docstring(ast.parse(path.read_text())) or ""):
            for file in path.parent.glob("[a-z]*.py") if path.stem == "__init__" else [path]:
                yield ".".join(file.relative_to(ROOT.parent).with_suffix("").parts)


PURE = {
    *declared_pure(),
    *(
        f"forgeonce.review.findings.{path.stem}"
        for path in (ROOT / "review/findings").glob("[a-z]*.py")
        if path.stem not in READERS
    ),
    "forgeonce.policy.decide",
    "forgeonce.repo.publishing.next_step",
    "forgeonce.repo.settings.due_writes",
} - CANNOT_BE_CHECKED
# Beside our own, the only modules that pure code may import.
HARMLESS = {
    *("collections", "enum", "functools", "itertools", "operator", "typing"),
    *("codecs", "difflib", "hashlib", "heapq", "zlib", "json", "re", "urllib.parse"),
    *("bisect", "decimal", "fnmatch", "math", "types", "uuid"),
    *("msgspec", "rfc8785", "wcmatch"),
    "importlib",  # For the public names, the document readers and the extras, which load on use.
}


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


def source_of(module):
    path = ROOT.parent.joinpath(*module.split("."))
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


def imports_in(node):
    """Those inside functions too, but not those that only a type checker follows."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    else:
        is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"
        for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
            yield from imports_in(child)


@cache
def imported_by(name):
    """Importing anything imports what holds it, too."""
    file, holder = source_of(name), name.rpartition(".")[0]
    return {*(imports_in(ast.parse(file.read_text())) if file else ()), *filter(None, [holder])}


def is_harmless(name):
    return name.startswith("forgeonce") or bool(
        {name, name.partition(".")[0], name.rpartition(".")[0]} & HARMLESS
    )


def ways_to_impurity(module):
    """The shortest chain of imports from this module to each means of input or output that it reaches."""
    chains, queue = {module: module}, [module]
    for name in queue:
        for imported in sorted(imported_by(name) - chains.keys()):
            chains[imported] = f"{chains[name]} > {imported}"
            if imported.startswith("forgeonce"):
                queue.append(imported)
    return [chain for name, chain in chains.items() if not is_harmless(name)]


@pytest.mark.parametrize("module", sorted(PURE))
def test_the_pure_modules_reach_no_means_of_input_or_output(module):
    assert source_of(module)
    assert ways_to_impurity(module) == []


def test_modules_and_packages_are_taken_at_their_word():
    assert {"forgeonce.config.sources", "forgeonce.review.plan.planner", "forgeonce.matching.matcher"} <= PURE


def test_impurity_is_seen_through_other_modules():
    chains = ways_to_impurity("forgeonce.review.findings.placement")
    assert any("forgeonce.git > subprocess" in chain for chain in chains)
    assert not any(map(is_harmless, ("urllib.request", "http.client", "os.path.lexists", "time")))


def test_every_public_name_exists():
    assert all(getattr(forgeonce, name) for name in forgeonce.__all__)
