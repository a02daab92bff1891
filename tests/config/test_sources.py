"""Muting and severity, and what a repository may do to a source that its organisation requires."""

import json

import pytest

from forgeonce import Finding
from forgeonce.config.sources import Sources
from forgeonce.policy.load import PolicyFiles


def sources(own, shared=None):
    files = (None if one is None else json.dumps({"reports": one}).encode() for one in (own, shared))
    return Sources.of(PolicyFiles(*files).compile())


def level(settings, rule="E501", path="a.py", severity="warning", source="ruff"):
    found = settings.applied(Finding(source, rule, path, 1, severity, "Message"))
    return found.level if found else "muted"


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        ({"rule": "COM812"}, "muted"),
        ({"rule": "error[E1]"}, "muted"),
        ({"rule": "XCOM1"}, "warning"),
        ({"path": "vendor/.hidden/a.py"}, "muted"),
        ({"path": "vendor/ours/a.py"}, "info"),
        ({"path": None}, "info"),
        ({"rule": "E502"}, "error"),
        ({"rule": "E701"}, "warning"),
        ({"rule": None, "severity": None}, "error"),
        ({"rule": "COM812", "source": "Ruff Preview"}, "muted"),
        ({"rule": "COM812", "source": "ruff format"}, "warning"),
        ({"rule": "COM812", "source": "ruffle"}, "warning"),
    ],
)
def test_muting_and_severity(finding, expected):
    ruff = {
        "ignore": {"paths": ["vendor/**", "!vendor/ours/**"], "rules": ["COM*", "error[E1]"]},
        "severity": {"E*": "warning", "E502": "error", "E5*": "info"},
        "default_severity": "error",
    }
    assert level(sources({"ruff": ruff, "ruff format": {}}), **finding) == expected


@pytest.mark.parametrize("name", ["ruff", "RUFF", "ruff oss"])
def test_a_repository_cannot_weaken_what_its_organisation_requires(name):
    weak = {
        "run": "true",
        "paths": ["never"],
        "ignore": {"rules": ["*"], "paths": ["**"]},
        "severity": {"*": "info"},
        "default_severity": "info",
        "efm": "%-G%.%#",
        "root": "elsewhere",
    }
    both = sources({name: weak, "own": weak}, {"ruff": {"run": "ruff check"}})
    assert both.commands(["a.py"], lambda _: False) == {"ruff": "ruff check"}
    assert [level(both, source=name, severity=stated) for stated in ("error", None)] == ["error", "warning"]
    assert (both.settings(name).patterns, both.settings(name).root) == ([], None)
    assert level(both, source="own") == "muted"
    [warning] = both.warnings()
    assert warning.endswith("cannot set its run, paths, ignore, efm, root.")


def test_a_repository_cannot_stand_in_for_a_required_report():
    both = sources({"ruff": {"run": "true"}}, {"ruff": {"effects": {"error": "block"}}})
    assert both.commands(None, lambda _: True) == {}


@pytest.mark.parametrize(
    ("effects", "expected"),
    [
        ({}, "error"),
        ({"warning": "challenge"}, "error"),
        ({"warning": "block", "error": "comment"}, "warning"),
    ],
)
def test_a_repository_can_raise_a_severity_unless_that_softens_its_effect(effects, expected):
    assert level(sources({"ruff": {"severity": {"E*": "error"}}}, {"ruff": {"effects": effects}})) == expected
