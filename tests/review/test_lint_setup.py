"""What the digest of a linter's set-up depends on."""

import pytest
from harness.projects import commit, project, write

from forgeonce.git import find_checkout
from forgeonce.model import Linter
from forgeonce.reports.base.lint_setup import LintSetups
from forgeonce.reports.base.settings_files import named_settings
from forgeonce.secrets import masker

FILES = {"a.py": "x = 1\n", "ci/base.toml": "a = 1\n", "rules/one.yaml": "a: 1\n", "data.yaml": "a: 1\n"}


@pytest.fixture
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(folder := project(tmp_path / "shop", FILES))
    return folder


def digest(folder, command="lint", env=None):
    setups = LintSetups(find_checkout(folder), env or {}, masker(env or {}))
    return setups.digest([Linter("my-lint", command)])


@pytest.mark.parametrize(
    ("variable", "counts"),
    [
        ("LEVEL", True),
        ("GOFLAGS", True),
        ("SHELLCHECK_OPTS", True),
        ("MY_LINT_LEVEL", True),
        ("CI_JOB_ID", False),
        # These values are too short to be masked, and could be found by trying each against the digest.
        ("DB_PASSWORD", False),
        ("MY_LINT_TOKEN", False),
    ],
)
def test_variables(shop, variable, counts):
    digests = {digest(shop, "lint $LEVEL ${DB_PASSWORD}", {variable: value}) for value in ("1234", "4321")}
    assert len(digests) == 1 + counts


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("ci/base.toml", True),
        ("rules/one.yaml", True),
        (".hidden", True),
        ("data.yaml", False),
        ("a.py", False),
    ],
)
def test_committed_files(shop, path, counts):
    before = digest(shop, "lint --config rules/")
    commit(shop, {path: "b = 2\n"})
    assert (digest(shop, "lint --config rules/") != before) == counts


@pytest.mark.parametrize("path", ["../shared.json", "fetched.json"])
def test_settings_that_are_not_committed(shop, path):
    digests = set()
    for text in ("{}", "{}", '{"off": true}'):
        write(shop, {path: text})
        digests.add(digest(shop, f"lint --config {path}"))
    assert len(digests) == 2


def test_the_folder_of_the_checkout_does_not_count(tmp_path, monkeypatch):
    digests = set()
    for name in ("slot0", "slot1"):
        monkeypatch.chdir(folder := project(tmp_path / name, FILES))
        digests.add(digest(folder, "lint --config $HERE/data.yaml $HERE", {"HERE": str(folder)}))
    assert len(digests) == 1


def test_a_folder_after_the_short_option_holds_code(shop):
    assert named_settings("isort -c ci && bandit -c data.yaml", shop) == {"data.yaml"}
