import os
import re
from importlib import import_module

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")

_AMBIENT = re.compile(r"CI$|CI_|GITLAB_|GITHUB_|GITEA_|FORGEJO_|FORGEONCE_|REVIEWDOG_|GH_TOKEN")
IN_CI = bool(os.environ.get("CI"))


@pytest.fixture(autouse=True)
def outside_any_job(monkeypatch):
    """No test sees the variables of the CI job that runs the tests."""
    for name in list(filter(_AMBIENT.match, os.environ)):
        monkeypatch.delenv(name)


class _GiteaHasCrashed:
    def __bool__(self):
        return import_module("harness.gitea.server").has_crashed()


def pytest_collection_modifyitems(items):
    """Gitea 1.25 has been seen to die between tests. Only a test that finds it dead is run again."""
    for item in items:
        item.add_marker(pytest.mark.flaky(reruns=1, condition=_GiteaHasCrashed()))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if IN_CI and report.skipped:
        report.outcome, report.longrepr = "failed", f"Nothing may be skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(params=["gitlab", "github", "gitea"])
def world(request, tmp_path_factory):
    """Each forge in turn. `@pytest.mark.parametrize("world", [...], indirect=True)` picks some."""
    with import_module(f"harness.{request.param}").make_world(tmp_path_factory.mktemp("forge")) as made:
        yield made
