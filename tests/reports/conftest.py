import pytest

from forgeonce.reports import read_reports


@pytest.fixture(autouse=True)
def outside_ci(tmp_path, monkeypatch):
    """Each test runs in an empty folder that is no checkout."""
    for name in ("CI_PROJECT_DIR", "GITHUB_WORKSPACE", "CI_WORKSPACE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as the one report of a run."""

    def read(content, name="report", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        (report,) = read_reports([path], **options)
        return report

    return read
