"""The shape of the source: where a forge may be named, how full a folder may be, and what explains itself."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest
from harness.jobs import PROJECT

import forgeonce
from forgeonce.forges.registry import KINDS

SOURCE = Path(forgeonce.__file__).parent
MODULES = sorted(path.relative_to(SOURCE).as_posix() for path in SOURCE.rglob("*.py"))
MOST_MODULES = 14
METHODS_OF_A_LARGE_CLASS = 6

CI_SYSTEMS = ("ci/__init__.py", "ci/actions/", "ci/gitlab/", "ci/woodpecker.py")
MAY_NAME_A_FORGE = (*(f"forges/{kind}/" for kind in KINDS), "forges/registry.py", *CI_SYSTEMS)
FORGE = re.compile("|".join((*KINDS, "forgejo")), re.IGNORECASE)
CI_VARIABLE = re.compile(r"\b[A-Z]+(_[A-Z]*)+")
REPORT_FORMATS = ("gitlab", "github", "github-actions")
KNOW_REPORT_FORMATS = ("reports/",)

IDENTIFIERS = {
    ast.Name: ("id",),
    ast.Attribute: ("attr",),
    ast.FunctionDef: ("name",),
    ast.AsyncFunctionDef: ("name",),
    ast.ClassDef: ("name",),
    ast.arg: ("arg",),
    ast.keyword: ("arg",),
    ast.alias: ("name", "asname"),
    ast.ImportFrom: ("module",),
}
"""The fields that hold an identifier, for each kind of node."""


def parsed(module):
    return ast.parse((SOURCE / module).read_bytes())


def is_code(text):
    """Whether a string can be compared or looked up, as `gitea` or `x-gitea-event`. A message has spaces."""
    return isinstance(text, str) and not re.search(r"\s", text)


def named_forges(tree, formats=()):
    """Each identifier, import or word in quotes that has a forge's name in it, with its line.

    Words in quotes count wherever they are, since a table or a constant hides a comparison as well.
    """
    for node in ast.walk(tree):
        words = [getattr(node, field) or "" for field in IDENTIFIERS.get(type(node), ())]
        if isinstance(node, ast.Constant) and is_code(node.value) and node.value not in formats:
            words.append(CI_VARIABLE.sub("", node.value))
        yield from (f"{node.lineno}: {word}" for word in words if FORGE.search(word))


def unexplained_classes(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef) and not ast.get_docstring(node):
            methods = [each for each in node.body if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
            if len(methods) >= METHODS_OF_A_LARGE_CLASS:
                yield node.name


def test_shared_code_names_no_forge():
    shared = [module for module in MODULES if not module.startswith(MAY_NAME_A_FORGE)]
    assert "review/run.py" in shared
    found = []
    for module in shared:
        formats = REPORT_FORMATS if module.startswith(KNOW_REPORT_FORMATS) else ()
        found += [f"{module}:{place}" for place in named_forges(parsed(module), formats)]
    assert not found, "\n".join(found)


def test_no_folder_is_a_pile():
    sizes = Counter(
        Path(module).parent for module in MODULES if Path(module).stem not in ("__init__", "__main__")
    )
    assert {folder: size for folder, size in sizes.items() if size > MOST_MODULES} == {}


def test_each_package_says_what_it_is_for():
    openings = sorted({Path(module).with_name("__init__.py") for module in MODULES})
    assert [path for path in openings if not ast.get_docstring(parsed(path))] == []


def test_each_package_names_its_modules():
    """The commands and the kinds of forge are listed in code, and the top level in the manual."""
    unnamed = []
    for module in map(Path, MODULES):
        part = module.parent if module.stem == "__init__" else module
        if part.parent.name in ("", "cli") or part.as_posix() in (f"forges/{kind}" for kind in KINDS):
            continue
        if not re.search(rf"\b{part.stem}\b", ast.get_docstring(parsed(part.parent / "__init__.py"))):
            unnamed.append(part.as_posix())
    assert unnamed == []


def test_each_large_class_says_what_it_is_for():
    found = [f"{module}: {name}" for module in MODULES for name in unexplained_classes(parsed(module))]
    assert not found, "\n".join(found)


def test_the_architecture_page_names_each_package_and_only_real_paths():
    page = (PROJECT / "docs/architecture.md").read_text()
    paths = {path for path in re.findall(r"`([\w/.]+(?:/|\.py|\.txt))`", page) if "NAME" not in path}
    assert {f"{folder.parent.name}/" for folder in SOURCE.glob("*/__init__.py")} <= paths
    homes = (PROJECT, SOURCE, SOURCE / "review", PROJECT / "tests/harness")
    missing = [path for path in paths - {".tools/"} if not any((home / path).exists() for home in homes)]
    assert missing == []


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("from forgeonce.forges.github import api", True),
        ("from forgeonce.forges import gitea", True),
        ("class GitLabThing: pass", True),
        ("def check(*, on_forgejo): pass", True),
        ("site.kind in ('gitea', 'other')", True),
        ("match kind:\n case 'gitlab': pass", True),
        ("{'github': first}[kind]", True),
        ("headers.get('X-Gitea-Event')", True),
        ("'''As on GitHub.'''  # And on Gitea.", False),
        ("fail(f'GitLab refuses {name}.')", False),
        ("env.get('GITHUB_WORKSPACE')", False),
    ],
)
def test_what_counts_as_naming_a_forge(code, named):
    assert bool(list(named_forges(ast.parse(code)))) == named


def test_a_large_class_without_a_docstring_is_found():
    methods = "".join(f" def method_{n}(self): pass\n" for n in range(METHODS_OF_A_LARGE_CLASS))
    code = f"class Bare:\n{methods}class Explained:\n 'Why.'\n{methods}class Small: pass"
    assert list(unexplained_classes(ast.parse(code))) == ["Bare"]
