"""A template's secrets come from the environment, and end up nowhere but in the template."""

import json
import os
import pty
import subprocess
import sys

import pytest
import yaml
from harness.publication import QUICK, Project, is_push, write_files
from harness.served import API_TOKEN, Served
from harness.simulator import git, git_commit

from forgeonce import repo
from forgeonce.cli import main
from forgeonce.errors import InputError
from forgeonce.repo.plan_file import read_plan

URL = "https://github.com/acme/shop"
SECRET = 'hunter2 "&" Öl'
QUESTION = {
    "type": "str",
    "secret": True,
    "default": "",
    "validator": "{{ 'too short' if key | length < 4 }}",
}
COPIER = {
    "copier.yml": json.dumps({"key": QUESTION}),
    "a": "",
    ".env.jinja": "{{ key }}",
    ".gitignore": ".env",
}
one_forge = pytest.mark.parametrize("world", ["gitlab"], indirect=True)


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SHOP_KEY", SECRET)


def init(files, secret_env=None, **options):
    folder = write_files("template", files)
    return repo.init(
        URL, folder, secret_env={"key": "SHOP_KEY"} if secret_env is None else secret_env, **options
    )


def stored_in(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def backstage(*pages, text=""):
    step = {"action": "fetch:template", "input": {"url": "./skeleton", "values": "${{ parameters }}"}}
    spec = {"parameters": list(pages), "steps": [step]}
    manifest = {"apiVersion": "scaffolder.backstage.io/v1beta3", "kind": "Template", "spec": spec}
    return {"template.yaml": yaml.safe_dump(manifest), "skeleton/a": text}


NESTED = {
    "db": {
        "type": "object",
        "required": ["password"],
        "properties": {"host": {}, "password": {"type": "string", "format": "password"}},
    }
}


@pytest.mark.parametrize(
    ("files", "values"),
    [
        (COPIER, {"key": SECRET}),
        ({"copier.yml": "_secret_questions: [key]\nkey: ''"}, {"key": SECRET}),
        ({"copier.yml": json.dumps({"_jinja_extensions": ["own.Own"], "key": QUESTION})}, {"key": SECRET}),
        (backstage({"properties": {"key": {"ui:field": "Secret"}}}), {"key": SECRET}),
        (backstage({"when": False, "properties": {"key": {"ui:widget": "password"}}}), {"key": SECRET}),
        (backstage({"if": False, "then": {"properties": {"key": {"format": "password"}}}}), {"key": SECRET}),
        (backstage({"properties": {"keys": {"items": {"format": "password"}}}}), {"keys": [SECRET]}),
        (backstage({"properties": NESTED}), {"db": json.dumps({"password": SECRET})}),
    ],
    ids=["Copier", "listed", "not trusted", "Backstage", "hidden page", "hidden field", "array", "nested"],
)
def test_init_writes_no_plan_that_holds_a_secret(tmp_path, files, values):
    with pytest.raises(InputError, match="--secret-env") as raised:
        init(files, {}, values=values)
    assert (raised.value.code, [*tmp_path.glob("*.yaml")]) == ("secret_in_plan", [])
    assert "hunter2" not in raised.value.detail


@one_forge
def test_retried_jobs_give_one_commit_and_keep_the_secret_nowhere(world, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("FORGEONCE_TOKEN", world.token())
    path, template = world.free_path(), write_files(tmp_path / "template", COPIER)
    options = ["--forge", "gitlab", "--template", str(template), "--secret-env", "key=SHOP_KEY"]
    world.front.inject(502, "lost", is_push)
    codes = []
    for runner, secret in (("a", SECRET), ("b", SECRET), ("b", SECRET), ("c", "hunter2 rotated")):
        monkeypatch.chdir(write_files(tmp_path / runner, {"empty": ""}))
        monkeypatch.setenv("SHOP_KEY", secret)
        assert main(["repo", "init", f"{world.site.url}/{path}", *options]) == 0
        codes.append(main(["repo", "publish", "--json"]))
    assert codes == [75, 0, 0, 0]
    assert len(git(world.repository(path)["git_dir"], "rev-list", "--all").split()) == 1
    assert b"hunter2" not in stored_in(tmp_path) + "".join(capfd.readouterr()).encode()


def test_the_commit_does_not_depend_on_the_secret(monkeypatch):
    init(COPIER)
    first = repo.preview()
    monkeypatch.setenv("SHOP_KEY", "another")
    assert repo.preview() == first


def test_the_variable_may_be_unset_until_the_template_is_filled_in(monkeypatch):
    monkeypatch.delenv("SHOP_KEY")
    assert init(COPIER).secret_env == {"key": "SHOP_KEY"}
    with pytest.raises(InputError, match="Set SHOP_KEY to the secret value 'key'"):
        repo.preview()
    monkeypatch.setenv("SHOP_KEY", "abc")
    with pytest.raises(InputError, match=r"--secret-env[^$]*key is not accepted \(too short\)"):
        repo.preview()


def test_a_field_of_an_object_is_named_with_a_dot(monkeypatch):
    files = backstage({"properties": NESTED}, text="${{ values.db.host }}")
    files["skeleton/${{ values.db.password | length }}"] = ""
    monkeypatch.delenv("SHOP_KEY")
    init(files, {"db.password": "SHOP_KEY"}, values={"db": '{"host": "db"}'})
    monkeypatch.setenv("SHOP_KEY", SECRET)
    assert [file.path for file in repo.preview().files] == [str(len(SECRET)), "a"]


@pytest.mark.parametrize("holder", ["FORGEONCE_TOKEN", "FORGEONCE_WEBHOOK_SECRET"])
def test_a_template_is_given_no_token_under_any_name(monkeypatch, holder):
    monkeypatch.setenv(holder, SECRET)
    with pytest.raises(InputError, match="SHOP_KEY holds a token"):
        init(COPIER)


@pytest.mark.parametrize(
    "use",
    [
        *("key", "key | upper", "key | lower", "key | to_json", "key | urlencode", "key | e"),
        *("key | b64encode", "key | hash('sha1')"),
        *(f"('{user}:' ~ key ~ '@db') | b64encode" for user in ("a", "ab", "abc")),
        "{'k' * 75: key} | to_nice_yaml",  # This folds the line at a space.
    ],
)
def test_neither_the_secret_nor_a_common_form_of_it_is_published(use):
    init(COPIER | {"b.jinja": f"is {{{{ {use} }}}}"})
    with pytest.raises(InputError, match="'b' would hold the secret value 'key'"):
        repo.preview()


@pytest.mark.parametrize(
    "files",
    [
        {"b.jinja": "{{ {}[key].b }}"},
        {"b.jinja": "{{ {}['x' * 941 ~ key].b }}"},
        {"{{ key }}.jinja": ""},
        {"{{ key }}": "", ".gitignore": ".env\nhunter*"},
        {"copier.yml": json.dumps({"key": QUESTION, "b": {"type": "str", "help": "Not {{ key }}"}})},
        {"copier.yml": json.dumps({"key": QUESTION | {"validator": "{{ key | upper }} is weak"}})},
        {"copier.yml": json.dumps({"key": {"secret": True, "default": 1, "type": "int"}})},
        {"copier.yml": json.dumps({"key": QUESTION, "_tasks": [["sh", "-c", "cat .env; exit 1"]]})},
        {"copier.yml": json.dumps({"key": QUESTION, "_tasks": [["false", "{{ key }}"]]})},
    ],
    ids=["error", "long error", "path", "ignored path", "help", "validator", "type", "output", "command"],
)
def test_no_message_quotes_the_secret(files, capfd, caplog):
    init(COPIER)
    write_files("template", files)
    main(["repo", "publish", "--dry-run", "--trust"])
    said = "".join(capfd.readouterr()) + caplog.text
    assert "hunt" not in said.lower()
    assert "[masked]" in said or "wrong type" in said


@pytest.mark.parametrize(
    ("secret_env", "said"),
    [({"key": "hunter2"}, "name of an environment variable"), ({"name": "SHOP_KEY"}, "also under `values`")],
)
def test_a_mistake_in_secret_env_is_named_and_not_quoted(secret_env, said):
    with pytest.raises(InputError, match=said) as raised:
        init(COPIER, secret_env, values={"name": "hunter2"})
    assert "hunter2" not in raised.value.detail


def test_a_plain_template_takes_no_secret(tmp_path):
    plain = {"a.jinja": "{{ key }}"}
    with pytest.raises(InputError, match="plain template"):
        init(plain)
    init(plain, {})
    with (tmp_path / "forgeonce-plan.yaml").open("a") as plan:
        plan.write("secret_env: {key: SHOP_KEY}")
    with pytest.raises(InputError, match="plain template"):
        repo.preview()


def test_a_terminal_asks_for_the_variable(tmp_path):
    write_files("t", backstage({"properties": {"key": {"format": "password"}}, "required": ["key"]}))
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"hunter2\nSHOP_KEY\n")
    command = [sys.executable, "-m", "forgeonce", "repo", "init", URL, "--template", "t"]
    env = os.environ | {"CI": ""}
    done = subprocess.run(command, stdin=terminal, capture_output=True, env=env, start_new_session=True)
    os.close(keyboard)
    os.close(terminal)
    assert read_plan(tmp_path / "forgeonce-plan.yaml").plan.secret_env == {"key": "SHOP_KEY"}
    assert b"hunter2" not in done.stderr + stored_in(tmp_path)


def test_a_secret_that_is_added_to_the_plan_is_refused_before_it_is_stored(tmp_path):
    plan = init({"copier.yml": "key: {secret: true, default: ''}"}, {})
    assert plan.secret_env == {"key": None}
    file = tmp_path / "forgeonce-plan.yaml"
    file.write_text(file.read_text().replace("values: {}", "values: {key: hunter2}"))
    with pytest.raises(InputError, match="also under `values`"):
        repo.push()
    assert not (tmp_path / ".forgeonce").exists()


@pytest.fixture
def template(tmp_path):
    git(tmp_path, "init", "--bare", "origin")
    return repo.GitTemplate(f"file://{tmp_path}/origin", git_commit(tmp_path / "origin", "main", COPIER))


@one_forge
def test_a_secret_that_init_could_not_check_leaves_the_ledger_again(world, tmp_path, template):
    project = Project(world, tmp_path / "client", template=template)
    project.edit("  name:", "  key: hunter2\n  name:")
    head = project.run("push")
    assert (project.outcome(), world.front.writes) == ("secret_in_plan", [])
    assert not any(text in stored_in(project.state) for text in (b"hunter2", head.encode()))
    project.edit("  key: hunter2\n", "")
    project.edit("secret_env: {}", "secret_env: {key: SHOP_KEY}")
    assert project.outcome() == "succeeded"


@one_forge
def test_a_server_gives_a_template_only_the_variables_listed_for_it(world, tmp_path, template):
    project = Project(world, tmp_path / "client", template=template, token=API_TOKEN)
    permits = {
        "FOR_HOOKS": "",
        "FOR_OTHERS": f"=template:{template.git}-2",
        "KEY": f"=template:{template.git}",
    }
    flags = [part for name, scope in permits.items() for part in ("--secret-env", name + scope)]
    env = dict.fromkeys([*permits, "UNLISTED"], SECRET)
    written = project.plan.read_text()
    with Served(world, tmp_path / "state", "--template", template.git, *flags, env=env) as server:
        project.edit("  name:", "  key: hunter2\n  name:")
        outcomes = [project.outcome(server=server.url)]
        for variable in ("UNLISTED", *permits):
            project.plan.write_text(written.replace("secret_env: {}", f"secret_env: {{key: {variable}}}"))
            outcomes.append(project.outcome(server=server.url))
        listed = server.request("GET", "/v1/publications", {"Authorization": f"Bearer {API_TOKEN}"}).body
    assert outcomes == ["secret_in_plan", *["template_not_allowed"] * 3, "succeeded"]
    assert b"hunter2" not in stored_in(tmp_path) + f"{listed} {server.lines}".encode()


@one_forge
def test_a_server_keeps_no_secret_of_a_plan_that_lacks_secret_env(world, tmp_path, template):
    project = Project(world, tmp_path / "client", template=template, token=API_TOKEN)
    project.edit("secret_env: {}\n", "")
    project.edit("  name:", "  key: hunter2\n  name:")
    with Served(world, tmp_path / "state", "--template", template.git) as server:
        assert project.outcome(server=server.url) == "secret_in_plan"
        assert b"hunter2" not in stored_in(tmp_path / "state")


EARLIER_PLAN = f"""\
project: 019a0c6e-7d00-7000-8000-000000000001
repository: {URL}
forge: github
template: ./template
values: {{key: hunter2}}
repeatable: true
"""


def test_an_earlier_plan_that_holds_a_secret_keeps_its_commit(caplog):
    write_files(".", {"forgeonce-plan.yaml": EARLIER_PLAN})
    write_files("template", COPIER)
    assert repo.preview().compilation.commit == "25cf94fa20f42ea33e280e8b8fa8c99050152447"
    assert "secret_env" in caplog.text and "hunter2" not in caplog.text


@one_forge
def test_a_job_that_moves_its_secret_out_of_the_plan_finds_its_commit(world, tmp_path):
    url, template = f"{world.site.url}/{world.free_path()}", write_files(tmp_path / "template", COPIER)
    earlier = EARLIER_PLAN.replace(URL, url).replace("github", "gitlab")
    write_files(".", {"earlier.yaml": earlier})
    repo.init(url, template, forge="gitlab", secret_env={"key": "SHOP_KEY"})
    done = [
        repo.publish(plan, token=world.token(), **QUICK) for plan in ("earlier.yaml", "forgeonce-plan.yaml")
    ]
    assert done[0].publication.commit == done[1].publication.commit
