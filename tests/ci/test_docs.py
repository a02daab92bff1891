"""The set-up pages show what the templates, the action and the commands really have."""

import re
import shlex
from importlib import import_module

import pytest
import yaml
from harness.jobs import PROJECT, template

from forgeonce.doctor.diagnosis import Diagnosis


def page(name):
    return (PROJECT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page(name), re.S | re.M)


@pytest.mark.parametrize(
    ("name", "templates"),
    [
        ("gitlab", ["gitlab-ci.yml"]),
        ("github", ["github.yml", "github-fork-publish.yml"]),
        ("gitea", ["gitea.yml"]),
    ],
)
def test_the_jobs_are_the_templates(name, templates):
    assert list(map(yaml.safe_load, blocks(name, "yaml"))) == [yaml.safe_load(template(t)) for t in templates]


@pytest.mark.parametrize("name", ["gitlab", "gitea", "doctor", "reviewdog"])
def test_the_commands_parse(name):
    lines = re.findall(r"^forgeonce (.*)", "".join(blocks(name, "sh")), re.M)
    assert lines
    for command, *args in (shlex.split(line, comments=True) for line in lines):
        import_module(f"forgeonce.cli.{command}").command.make_context(command, args)


def test_every_input_and_field_is_described():
    inputs = yaml.safe_load((PROJECT / "action.yml").read_text())["inputs"]
    assert [name for name in inputs if f"| `{name}` |" not in page("github")] == []
    assert [name for name in Diagnosis.__struct_fields__ if f"`{name}`" not in page("doctor")] == [
        "exit_code"
    ]
