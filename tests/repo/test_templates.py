"""What of a folder is published, and which templates are refused."""

import re

import pytest
from harness.publication import Project, write_files
from harness.simulator import git

from forgeonce import repo
from forgeonce.errors import InputError
from forgeonce.repo.templates import template_files as template

one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "home"


@pytest.fixture
def published(tmp_path, home):
    def published(files, **values):
        folder, plan = write_files(tmp_path / "template", files), tmp_path / "plan.yaml"
        plan.unlink(missing_ok=True)
        repo.init("https://github.com/acme/shop", folder, plan=plan, values=values)
        return [file.path for file in repo.preview(plan).files]

    return published


@pytest.mark.parametrize(
    ("files", "variables"),
    [
        ({".config/git/ignore": "*.pem\n"}, {}),
        ({".gitconfig": "[core]\nexcludesFile = ~/ignore\n", "ignore": "*.pem\n"}, {}),
        ({"xdg/git/ignore": "*.pem\n"}, {"XDG_CONFIG_HOME": "xdg"}),
        ({"other": "[core]\nexcludesFile = ~/ignore\n", "ignore": "*.pem\n"}, {"GIT_CONFIG_GLOBAL": "other"}),
        ({"../template/.git/info/exclude": "*.pem\n"}, {}),
    ],
    ids=["default", "excludesFile", "XDG", "another config", "info/exclude"],
)
def test_a_checkout_keeps_back_what_its_user_ignores(
    published, tmp_path, home, monkeypatch, caplog, files, variables
):
    folder = write_files(tmp_path / "template", {"tracked.pem": "x"})
    git(folder, "init")
    git(folder, "add", ".")
    write_files(home, files)
    for name, value in variables.items():
        monkeypatch.setenv(name, str(home / value))
    assert published({"a/b.txt": "x", "a/key.pem": "secret"}) == ["a/b.txt", "tracked.pem"]
    assert "Left out 'a/key.pem'" in caplog.text


@pytest.mark.parametrize("within", ["nothing", "a checkout that ignores it"])
def test_a_plain_folder_keeps_back_what_it_ignores(published, tmp_path, caplog, within):
    if within != "nothing":
        git(write_files(tmp_path, {".gitignore": "template/\n"}), "init")
    kept = {
        ".gitignore": "\ufeff.env\r\nvenv/\r\n",
        "a/.gitignore": "*.key\n!public.key\n",
        "a/public.key": "",
    }
    assert published(kept | {".env": "", "a/.env": "", "a/é.key": "", "venv/lib/a": ""}) == list(kept)
    assert set(re.findall("Left out '(.*)'", caplog.text)) == {".env", "a/.env", "a/é.key", "venv"}


def left_out(caplog):
    return set(re.findall("Left out '(.*)'", caplog.text))


@pytest.mark.parametrize("whole", ["template/", "/template", "*", "template/\n/template/**"])
@pytest.mark.parametrize("file", [".gitignore", ".git/info/exclude"])
def test_a_checkouts_other_rules_hold_in_a_folder_that_it_ignores(published, tmp_path, caplog, whole, file):
    git(tmp_path, "init")
    write_files(tmp_path, {file: f".env\nvenv/\n/template/a/*.key\n/top.txt\n{whole}\n"})
    kept = {"a/.gitignore": "!public.key\n", "a/public.key": "", "top.txt": ""}
    assert published(kept | {".env": "", "a/b.key": "", "venv/lib/a": ""}) == list(kept)
    assert left_out(caplog) == {".env", "a/b.key", "venv"}


@pytest.mark.parametrize("checkout", ["template", "."])
def test_a_submodules_folder_keeps_back_what_it_or_the_checkout_ignores(
    published, tmp_path, caplog, checkout
):
    git(top := write_files(tmp_path / checkout, {".git/info/exclude": "*.pem\n"}), "init")
    link = "sub" if checkout == "template" else "template"
    git(top, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},{link}")
    kept = {"sub/.gitignore": ".env\n", "sub/a.txt": ""}
    assert published(kept | {"sub/.env": "", "sub/a.pem": ""}) == list(kept)
    assert left_out(caplog) == {"sub/.env", "sub/a.pem"}


def test_a_nested_repository_is_refused(published, tmp_path):
    git(write_files(tmp_path / "template/sub", {".gitignore": ".env\n", ".env": ""}), "init")
    with pytest.raises(InputError, match=r"enters \.git"):
        published({"a.txt": ""})


@pytest.mark.parametrize("checkout", [False, True])
def test_a_rendered_gitignore_keeps_back_what_git_does_not_track(published, tmp_path, caplog, checkout):
    folder = write_files(tmp_path / "template", {"venv/tracked": ""})
    if checkout:
        git(folder, "init")
        git(folder, "add", ".")
    files = {
        ".gitignore.jinja": ".env\n{{ name }}.db\nvenv/\n",
        "{{ name }}/{% if true %}.gitignore{% endif %}": "*.key\n",
        "meant/.env.jinja": "",
    }
    files |= dict.fromkeys((".env", "shop.db", "venv/a", "{{ name }}/a.key", ":a.key"), "")
    kept = [".gitignore", ":a.key", "meant/.env", "shop/.gitignore"]
    assert published(files) == kept + ["venv/tracked"] * checkout
    assert left_out(caplog) == {".env", "shop.db", "shop/a.key", "venv/a" if checkout else "venv"}


def test_a_global_ignore_of_the_whole_folder_lets_out_nothing_of_a_checkout(published, tmp_path, home):
    write_files(home, {".config/git/ignore": "template/\n"})
    git(write_files(tmp_path, {".gitignore": ".env\n"}), "init")
    with pytest.raises(InputError, match="matches all of the template"):
        published({"a.txt": "", ".env": ""})
    git(tmp_path, "add", "--force", "template/a.txt")
    assert published({}) == ["a.txt"]


def test_a_folder_in_which_everything_is_ignored_gives_nothing(published):
    with pytest.raises(InputError, match="no files"):
        published({".gitignore": "*\n", ".env": "", "a/b": ""})


def test_a_plain_folder_gives_one_tree_on_every_machine_or_is_refused(published, home):
    write_files(home, {".config/git/ignore": "*.pem\n.vscode/\n.forgeonce\n"})
    files = {"a.txt": "", "keys/a.pem": "", ".vscode/settings.json": "", ".forgeonce/ledger": ""}
    with pytest.raises(InputError, match=r"global git ignore matches '\.vscode', 'keys/a\.pem' in"):
        published(files)
    assert published({".gitignore": "*.pem\n!.vscode/\n"}) == [".gitignore", ".vscode/settings.json", "a.txt"]


@one_forge
def test_a_plan_whose_commit_had_an_ignored_file_writes_nothing_more(world, tmp_path, monkeypatch):
    project = Project(world, tmp_path, {".gitignore": ".env\n", ".env": "x"})
    with monkeypatch.context() as earlier:
        earlier.setattr(template, "ignored_in", lambda *_: set())
        commit = project.run().publication.commit
    assert project.outcome() == "succeeded"
    project.forget()
    assert project.outcome() == "repository_conflict"
    assert (project.sent(), project.commits()) == ((1, 1), [commit])


@pytest.mark.parametrize(
    ("tool", "path", "content"),
    [
        ("cookiecutter", "src/{{cookiecutter.slug}}/a.py", ""),
        ("cookiecutter", "README.md", "# {{ cookiecutter.name }}"),
        ("cookiecutter", "a.py", "{%- if not cookiecutter['cli'] %}"),
        ("cookiecutter", "README.rst", '{{ "=" * cookiecutter.project_name|length }}'),
        ("cookiecutter", "a.txt", "{{ '{}'.format(\n  cookiecutter.name) }}"),
        ("cookiecutter", "a.json", "{{ cookiecutter | jsonify }}"),
        ("Backstage", "a.txt", "${{ 'a-' + values.name }}"),
        ("Backstage", "a/template.yaml", "apiVersion: scaffolder.backstage.io/v1beta3\nkind: Template\n"),
        ("Copier", "{{_copier_conf.answers_file}}.jinja", ""),
        ("Backstage", "a/any.yaml", "apiVersion: scaffolder.backstage.io/v1beta3\r\nkind: Template\r\n"),
        ("Backstage", "catalog-info.yaml", "name: ${{values.name | dump}}"),
        ("Backstage", "src/${{ values.package }}/A.java", ""),
    ],
)
def test_a_part_of_another_tools_template_is_refused(published, tool, path, content):
    with pytest.raises(InputError, match=f"{re.escape(repr(path))}.*of a {tool} template"):
        published({path: content, "plain.txt": "x"})


def test_every_missing_value_is_named_at_once(published):
    files = {
        "a.jinja": "{{ one }} {{ two | upper }} {{ optional | default(1) }}",
        "{{ three }}/b.jinja": "{{ four }}",
        "{% if false %}left-out{% endif %}.jinja": "{{ five }}",
    }
    with pytest.raises(InputError, match=r"Missing in all: four, one, three, two\.$"):
        published(files)


def test_braces_of_other_kinds_are_published(published):
    files = {
        "azure.yml": "${{ parameters.name }} ${{ variables.values }}",
        "catalog-info.yaml": "apiVersion: backstage.io/v1alpha1\nkind: Component\n",
        "chart.yaml": '{{ .Values.name }} {{ include "values.labels" . }} {{ $values.a }}',
        "ci.yml": "${{ matrix.values.os }} ${{ hashFiles('values.yaml', 'cookiecutter.json') }} values.yaml",
        "form.vue": "{{ values.name }}",
        "template.yaml": "Transform: AWS::Serverless-2016-10-31\n",
    }
    assert published(files) == list(files)
    assert "kept" in published({"kept.jinja": "{% raw %}${{ values.name }}{% endraw %}"})
    assert "x" in published({"{{ cookiecutter.slug }}": ""}, cookiecutter={"slug": "x"})


def test_a_value_that_nothing_uses_is_named(published, caplog):
    files = {"{{ a }}": "{{ plain }}", "b.jinja": "{{ namespace }} typo {% for x in [] %}{{ c }}{% endfor %}"}
    published(files, a="a", namespace="n", c=1, plain=1, typo=1)
    assert re.findall("Nothing uses the value '(.*)'", caplog.text) == ["plain", "typo"]


@pytest.mark.parametrize(
    "text", ["# {{ name }}", "{{name|upper}}", '{{ "=" * name|length }}', "{% if name %}"]
)
def test_the_name_that_init_adds_is_named_when_a_copied_file_expects_it(published, caplog, text):
    published({"README.md": text})
    assert re.search(r"'README\.md' has a placeholder.*Nothing uses the value 'name'", caplog.text)


def test_workflows_and_charts_do_not_expect_the_name(published, caplog):
    published({"a.yml": '${{ name }} {{ .name }} {{ $name }} {{ include "a name" . }} {{ names }} name }}'})
    assert "Nothing uses" not in caplog.text
