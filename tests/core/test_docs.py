"""The manual agrees with the product."""

import json
import re
import shlex
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner
from harness.jobs import PROJECT
from harness.reviewing import Case, lint, sarif, source

from forgeonce.cli import forgeonce, main
from forgeonce.forges.registry import SPECS
from forgeonce.policy.language.functions import bump

PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize(
    "page", [*PAGES, PROJECT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(PROJECT))
)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def headings(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    for path, fragment in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not fragment or fragment in headings(target), f"{path}#{fragment}"


def test_the_product_names_only_pages_and_sections_that_exist():
    folders = ("src", "templates", "examples", "schema", "deploy")
    files = [PROJECT / "action.yml", *(path for name in folders for path in (PROJECT / name).rglob("*"))]
    # An example's cases are about the files of a made-up repository.
    files = [path for path in files if path.is_file() and path.suffix != ".pyc" and path.name != "cases.yaml"]
    text = "".join(path.read_text() for path in files)
    for name, fragment in re.findall(r"(?:docs/|(?=[\w-]+\.md#))([\w-]+\.md)#?([\w-]*)", text):
        assert (PROJECT / "docs" / name).exists(), name
        assert not fragment or fragment in headings(PROJECT / "docs" / name), f"{name}#{fragment}"

    assert "see Forks in docs/{kind}.md" in text
    for spec in SPECS:
        assert "forks" in headings(PROJECT / f"docs/{spec.kind}.md")


@pytest.mark.parametrize(
    ("name", "page"),
    [
        ("review", "review"),
        ("check", "check"),
        ("findings", "reports"),
        ("init", "configuration"),
        ("stats", "stats"),
        ("schema", "outputs"),
    ],
)
def test_a_commands_page_names_each_of_its_options(name, page):
    command = forgeonce.get_command(click.Context(forgeonce), name)
    options = {option.opts[0] for option in command.params if isinstance(option, click.Option)}
    assert options - set(re.findall(r"--[a-z-]+", (PROJECT / f"docs/{page}.md").read_text())) == set()


def test_every_command_line_in_the_manual_is_accepted():
    text = "".join(block for page in PAGES for block in blocks(page, "(?:sh|yaml)")).replace("\\\n", " ")
    lines = re.findall(r"^[ -]*forgeonce (\w.*)", text, re.M)
    assert len(lines) > 15
    for line in lines:
        command, args = forgeonce, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.get_command(click.Context(command), args.pop(0))
        command.make_parser(click.Context(command)).parse_args(args)


def test_every_error_code_is_explained():
    code = "".join(path.read_text() for path in (PROJECT / "src").rglob("*.py"))
    raised = set(re.findall(r'(?:Input|Rejected|Unverified)Error\(\s*"([a-z_]+)"', code))
    manual = (PROJECT / "docs/exit-codes.md").read_text()
    assert len(raised) > 40
    assert sorted(name for name in raised if f"`{name}`" not in manual) == []


def test_the_index_lists_every_page():
    index = PROJECT / "docs/README.md"
    assert [
        page.name for page in PAGES[1:] if page != index and f"]({page.name})" not in index.read_text()
    ] == []


def test_the_readme_shows_output_that_the_tutorials_test_checks():
    (shown,) = blocks(PAGES[0], "text")
    assert shown in blocks(PROJECT / "docs/tutorial.md", "text")


def test_every_recipe_is_a_valid_file(tmp_path):
    recipes = blocks(PROJECT / "docs/recipes.md", "yaml")
    assert len(recipes) > 5
    for recipe in recipes:
        (file := tmp_path / "recipe.yaml").write_text(recipe)
        result = CliRunner().invoke(forgeonce, ["policy", "check", str(file)])
        assert result.exit_code == 0, result.output
        assert "is valid" in result.output


def transcript(page):
    """What each command of the page's first console block is shown to print."""
    parts = re.split(r"^\$ (.*)\n", blocks(PROJECT / "docs" / page, "console")[0], flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def test_the_example_of_patterns(tmp_path):
    (_, log), (line, shown) = transcript("reports.md").items()
    (tmp_path / "build.log").write_text(log)
    command = [sys.executable, "-m", *shlex.split(line)]
    done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.stdout == shown


def test_the_example_of_explaining_a_policy(tmp_path, monkeypatch, capsys):
    def git(*args):
        subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *args], check=True)

    def commit(partitions, owner):
        (tmp_path / "topics/shop.yaml").write_text(f"orders:\n  partitions: {partitions}\n  owner: {owner}\n")
        git("add", "--all")
        git("commit", "--quiet", "--message=Change")

    monkeypatch.chdir(tmp_path)
    git("init", "--quiet", "--initial-branch=main")
    (tmp_path / "topics").mkdir()
    (tmp_path / ".forgeonce.yaml").write_text(blocks(PROJECT / "docs/policy.md", "yaml")[0])
    commit(12, "shop")
    git("switch", "--quiet", "--create", "feature")
    commit(6, "billing")
    *_, (line, shown) = transcript("policy.md").items()
    assert main(shlex.split(line)[1:]) == 0
    assert capsys.readouterr().out == shown


def test_the_table_of_bumps():
    text = (PROJECT / "docs/policy-formats.md").read_text()
    rows = re.findall(r"^\| `(\S*\d\S*)` \| `(\S+)` \| `(\w+)` \|$", text, re.M)
    assert len(rows) > 10
    assert [(old, new, bump(old, new)) for old, new, _ in rows] == rows


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_the_receipt_and_the_python_example(world, tmp_path, monkeypatch, capsys):
    page, case = PROJECT / "docs/review.md", Case(world, source("a"))
    shown, printed = json.loads(blocks(page, "json")[0]), json.loads(case.command("--json").stdout)
    printed["operations"].sort(key=lambda operation: operation["action"])
    assert printed == shown | {"commit": case.pull.head}

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    (tmp_path / "lint.sarif").write_text(sarif(lint(case.files)))
    (example,) = (code for page in PAGES for code in blocks(page, "python") if "publish_review(" in code)
    exec(example, {"url": case.pull.url, "commit": case.pull.head})
    assert capsys.readouterr().out == "True True\n"
    assert len(case.threads()) == 2


def test_shell_completion():
    env = {
        "_FORGEONCE_COMPLETE": "bash_complete",
        "COMP_WORDS": "forgeonce review --filter c",
        "COMP_CWORD": "3",
    }
    done = subprocess.run([sys.executable, "-m", "forgeonce"], env=env, capture_output=True, text=True)
    assert done.stdout == "plain,context\n"
