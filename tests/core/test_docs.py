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

from forgeonce.cli import forgeonce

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
