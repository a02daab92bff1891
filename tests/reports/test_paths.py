import json
import subprocess

import pytest

from forgeonce.errors import InputError


@pytest.fixture
def checkout(tmp_path):
    for name in ("main.py", "api/main.py", "api/app/views.py", "api/lib/util.py", "web/lib/util.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    subprocess.run("git init -q && git add .", shell=True, check=True)
    return tmp_path


@pytest.fixture
def on(read):
    def on(*paths, message="m", **options):
        lines = (json.dumps({"message": message, "location": {"path": str(path)}}) for path in paths)
        return read("\n".join(lines), **options)

    return on


def paths(report):
    return [finding.path for finding in report.findings]


@pytest.mark.parametrize(
    ("written", "root", "mapped"),
    [
        ("./a/../b.py", None, "b.py"),
        ("a.py", "api", "api/a.py"),
        ("a.py", "/builds/app", "a.py"),
        ("/builds/app/app/a.py", "/builds/app/", "app/a.py"),
        ("/builds/app2/a.py", "/builds/app", "/builds/app2/a.py"),
        ("file:///builds/app/caf%C3%A9%20x.py", "/builds/app", "café x.py"),
        ("file://localhost/builds/app/a.py", "/builds/app", "a.py"),
        ("c:\\Work\\App\\src\\A.cs", "C:\\work\\app", "src/A.cs"),
        ("file:///c%3A/work/a.cs", "C:/work", "a.cs"),
        ("/a.py", "/", "a.py"),
    ],
)
def test_without_a_checkout(written, root, mapped, on):
    assert paths(on(written, root=root)) == [mapped]


def test_the_ci_folder_is_the_repository(on, monkeypatch):
    monkeypatch.setenv("CI_PROJECT_DIR", "/builds/app")
    assert paths(on("/builds/app/api/a.py")) == ["api/a.py"]
    assert paths(on("/builds/app/api/a.py", "b.py", root="/builds/app/api")) == ["api/a.py", "api/b.py"]


def test_in_a_subfolder(checkout, on, monkeypatch):
    monkeypatch.chdir("api")
    written = ("main.py", "../web/lib/util.py", checkout / "main.py")
    assert paths(on(*written)) == ["api/main.py", "web/lib/util.py", "main.py"]
    assert paths(on("main.py", "api/app/views.py")) == ["main.py", "api/app/views.py"]
    assert paths(on("main.py", root="..")) == ["main.py"]


def test_a_report_from_a_subfolder(checkout, on):
    assert paths(on("main.py", "app/views.py")) == ["api/main.py", "api/app/views.py"]
    assert paths(on("main.py")) == ["main.py"]
    with pytest.raises(InputError, match=r"api/lib/util\.py or web/lib/util\.py.*--root"):
        on("lib/util.py")
    assert paths(on("lib/util.py", root=checkout / "web")) == ["web/lib/util.py"]


def test_a_report_from_a_container(checkout, on):
    report = on(
        "/mnt-x/api/main.py", "/mnt-x/web/lib/util.py", "/other/main.py", message="see /mnt-x/main.py"
    )
    assert paths(report) == ["api/main.py", "web/lib/util.py", "/other/main.py"]
    assert report.findings[0].message == "see main.py"
    assert "1 of 3 paths" in report.warnings[0]


def test_a_report_from_a_build_folder(checkout, on):
    assert paths(on("../api/app/views.py")) == ["api/app/views.py"]


@pytest.mark.parametrize(
    "path", ["/mnt-x/api/main.py", "/venv-x/site-packages/tool/main.py", "/mnt-x/gone.py"]
)
def test_a_doubtful_path_is_not_guessed(path, checkout, on):
    report = on(path)
    assert paths(report) == [path]
    assert "--root" in report.warnings[0]


def test_a_link_to_the_checkout(checkout, on, tmp_path_factory):
    link = tmp_path_factory.mktemp("links") / "app"
    link.symlink_to(checkout)
    assert paths(on(link / "api/main.py")) == ["api/main.py"]


def test_messages_do_not_depend_on_the_build_folder(on):
    for root in ("/builds/1/app", "/builds/2/app"):
        report = on(
            "a.py", message=f"{root}/b.py, file://{root}/c.py, in {root}; /x/builds/1/app/d", root=root
        )
        assert report.findings[0].message == "b.py, c.py, in .; /x/builds/1/app/d"
