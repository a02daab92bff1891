"""The `world` fixture, the choice of tests for `--fast`, and the rerun after a crash of Gitea."""

import os
import re
from importlib import import_module

import pytest
from harness.world import FORGES
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

_AMBIENT = re.compile(r"CI$|CI_|GITLAB_|GITHUB_|GITEA_|FORGEJO_|FORGEONCE_|REVIEWDOG_|GH_TOKEN")
IN_CI = bool(os.environ.get("CI"))

# What `--fast` leaves out, beside every test on Gitea. Each entry is how an id starts, after `tests/`.
NEEDS_A_DOWNLOAD = (
    "ci/test_runners.py",
    "ci/test_templates.py",
    "config/test_init.py::test_actionlint",
    "config/test_rollout.py",
    "exports/test_action.py",
    "exports/test_files.py::test_the_sarif_fits",
    "forges/test_batches.py::test_every_file_is_exact_and_pinned",
    "forges/test_gitea_harness.py",
    "forges/test_github_",  # They hold each exchange against GitHub's published descriptions.
    "forges/test_gitlab_recorded.py",
    "policy/test_gates.py::test_classic_protection_is_foreseen",
    "policy/test_hcl_and_json5.py::test_no_json5_edit",
    "server/test_events.py::test_every_published_github_example",
)
SLOW = (
    "chaos/",
    "ci/test_live.py",
    "config/test_running.py",
    "core/test_output.py",
    "core/test_suite.py",
    "core/test_tls.py",
    "exports/test_stats.py",
    "policy/test_facts.py",
    "policy/test_merging.py::test_a_change_at_any_point_up_to_the_last_check_is_refused",
    "policy/test_updating.py",
    "repo/test_client.py",
    "repo/test_compiler.py",
    "repo/test_contract.py",
    "repo/test_faults.py",
    "repo/test_formats.py::test_init_keeps_any_text",
    "repo/test_init.py",
    "repo/test_kills.py",
    "repo/test_other_accounts.py",
    "repo/test_publishing.py",
    "repo/test_randomness.py",
    "repo/test_repository_settings.py",
    "repo/test_served",
    "repo/test_templates.py",
    "repo/test_tools.py",
    "reports/test_fixes.py::test_a_suggestion_gives_ruffs_own_fix",
    "reports/test_fuzz.py",
    "review/test_base_tree.py",
    "review/test_command.py",
    "review/test_faults.py",
    "review/test_misuse.py",
    "review/test_state_machine.py",
    "server/test_github_app.py",
    "server/test_operating.py",
    "server/test_serve_door.py",
    "server/test_serve_reviews.py",
)
TOO_SLOW_FOR_TWO_FORGES = (  # These run on GitLab alone.
    "policy/test_gates.py",
    "policy/test_holds.py",
    "policy/test_judging.py",
    "policy/test_merging.py",
    "review/test_evidence.py",
    "review/test_lifecycle.py",
    "review/test_nothing_lost.py",
    "review/test_what_people_read.py",
)


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="leave out Gitea, downloads and the slowest tests")


def pytest_configure(config):
    if config.getoption("fast"):
        os.environ["TESTS_ARE_FAST"] = "1"  # `harness.tools` then refuses every download, Gitea included.
        os.environ["PIP_NO_INDEX"] = "1"


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch, tmp_path_factory):
    """No test sees the variables of the CI job that runs the tests, or the user's cache."""
    for name in list(filter(_AMBIENT.match, os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("FORGEONCE_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))


class _GiteaHasCrashed:
    def __bool__(self):
        server = import_module("harness.gitea.server")
        return server.has_crashed() or server.has_stalled()


def _forge_of(item):
    """The forge that a test runs on: its `world`, or the `forge` of a campaign, which makes its own."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("forge" if _is_among(item, "chaos/") else "world")


def _is_among(item, starts):
    return item.nodeid.removeprefix("tests/").startswith(starts)


def _is_fast(item):
    if _is_among(item, NEEDS_A_DOWNLOAD + SLOW):
        return False
    if _is_among(item, TOO_SLOW_FOR_TWO_FORGES):
        return _forge_of(item) in (None, "gitlab")
    return _forge_of(item) != "gitea"


def pytest_collection_modifyitems(config, items):
    for item in items:
        if _forge_of(item) == "gitea":
            # Gitea 1.25 has been seen to die. Its queue can also drop every later check of a pull, if a
            # worker takes the first before it is noted as waiting. Only then is a test run again.
            item.add_marker(pytest.mark.flaky(reruns=1, condition=_GiteaHasCrashed()))
    if config.getoption("fast"):
        config.hook.pytest_deselected(items=[item for item in items if not _is_fast(item)])
        items[:] = filter(_is_fast, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if IN_CI and report.skipped:
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(params=FORGES)
def world(request, tmp_path_factory):
    """Each forge in turn. `@pytest.mark.parametrize("world", [...], indirect=True)` picks some."""
    with import_module(f"harness.{request.param}").make_world(tmp_path_factory.mktemp("forge")) as made:
        yield made
