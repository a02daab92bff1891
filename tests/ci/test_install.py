"""Which libraries `install.py` asks for, and in how many steps."""

from importlib.util import module_from_spec, spec_from_file_location

import pytest
from harness.jobs import PROJECT

RULES = "version: 1\nrules:\n  - {name: few, paths: [a.yaml], obligation: x, require: new < 9}\n"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs beside this policy, where one group has no wheels. Gives the groups of each step."""
    spec = spec_from_file_location("install", PROJECT / "install.py")
    spec.loader.exec_module(script := module_from_spec(spec))
    monkeypatch.chdir(tmp_path)

    def run(policy, lacking=None):
        steps = []

        def add_libraries(_, groups):
            steps.append(groups)
            return lacking not in groups

        (tmp_path / ".forgeonce.yaml").write_text(policy)
        monkeypatch.setattr(script, "add_libraries", add_libraries)
        script.main(tmp_path / "venv", [])
        return steps

    return run


def test_a_policy_with_rules_gets_its_extra_in_the_same_step(install):
    assert install(RULES) == [["core", "policy"]]


def test_settings_for_linters_get_no_extra(install):
    assert install("reports:\n  ruff:\n    rules: {}\n") == [["core"]]


def test_an_extra_that_was_only_foreseen_may_fail(install):
    assert install(RULES, lacking="policy") == [["core", "policy"], ["core"]]


def test_the_core_may_not(install):
    with pytest.raises(SystemExit, match="could not be installed"):
        install("", lacking="core")
