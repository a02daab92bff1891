"""Copier, cookiecutter and Backstage templates: what they give, and what they may not do."""

import json
import os
import subprocess
import sys
import uuid
from datetime import UTC, datetime

import pytest
import yaml
from harness.publication import tree_of, write_files
from harness.simulator import git, git_commit
from harness.world import Special

from forgeonce import extras, repo
from forgeonce.errors import InputError
from forgeonce.repo.plan_file import read_plan
from forgeonce.repo.templates import generating
from forgeonce.repo.templates.compiler import compile_plan
from forgeonce.repo.templates.tools import untrusted

URL = "https://git.example.com/acme/shop"
PROJECT = "019a0c6e-7d00-7000-8000-000000000001"
BORN = datetime.fromtimestamp(0x019A0C6E7D00 // 1000, UTC)
ANSWERS = {"{{ _copier_conf.answers_file }}.jinja": "{{ _copier_answers | to_nice_yaml }}"}


@pytest.fixture
def build(tmp_path):
    """The text of each file that a template gives. `build.compiled` is the last result."""

    def build(files, values=None, *, trusted=False, template="./template", project=PROJECT):
        write_files(tmp_path / "template", files)
        fields = {"project": project, "repository": URL, "forge": "gitea", "template": template}
        (plan := tmp_path / "plan.yaml").write_text(json.dumps(fields | {"values": values or {}}))
        file, build.out = read_plan(plan), tmp_path / str(uuid.uuid4())
        build.compiled = compile_plan(
            file.plan, file.head, build.out, base=tmp_path, private=[], trusted=trusted
        ).compilation
        return {path: entry.content.decode() for path, entry in tree_of(build.out).items()}

    return build


def cookie(files, **variables):
    inner = {f"{{{{ cookiecutter.slug }}}}/{name}": content for name, content in files.items()}
    return {"cookiecutter.json": json.dumps({"slug": "shop", **variables}), **inner}


def backstage(steps, parameters=(), **files):
    spec = {"parameters": list(parameters), "steps": steps}
    manifest = {"apiVersion": "scaffolder.backstage.io/v1beta3", "kind": "Template", "spec": spec}
    return {"template.yaml": yaml.safe_dump(manifest), **files}


def fetch(action="fetch:template", url="./skeleton", **given):
    return {"action": action, "input": {"url": url, **given}}


def tool(*args, cwd):
    command = [sys.executable, "-m", *map(str, args)]
    subprocess.run(
        command, cwd=cwd, check=True, env=os.environ | {"HOME": str(cwd)}, stdin=subprocess.DEVNULL
    )


def tree_on_disk(folder):
    git(folder, "init")
    git(folder, "add", "--all")
    return git(folder, "write-tree")


def test_copier_gives_its_own_tree_and_can_update_it(build, tmp_path):
    questions = {
        "_jinja_extensions": ["jinja2.ext.do"],
        "title": {"type": "str"},
        "slug": {"default": "{{ title | lower }}"},
        "port": {"type": "int", "default": 80},
        "docker": True,
        "image": {"type": "str", "when": "{{ docker }}"},
    }
    files = ANSWERS | {
        "copier.yml": yaml.safe_dump(questions, sort_keys=False),
        "{{ slug }}.sh.jinja": Special("100755", "{{ port + 1 }} {{ _folder_name }}\n"),
        "{% if docker %}Dockerfile{% endif %}": "FROM x\n",
    }
    git(origin := write_files(tmp_path / "origin", {"copier.yml": ""}), "init", "--initial-branch=main")
    first = git_commit(origin, "main", files)
    git(origin, "tag", "v1.0.0", first)
    pinned = git_commit(origin, "main", {"a.txt": "one\n"}, first)
    git(origin, "tag", "v2.0.0", git_commit(origin, "main", {"a.txt": "two\n"}, pinned))
    git(origin, "reset", "--hard")

    made = build(
        {}, {"title": "Shop", "port": "90", "docker": False}, template={"git": "./origin", "commit": pinned}
    )
    assert made["shop.sh"] == "91 shop\n"
    data = ("-d", "title=Shop", "-d", "port=90", "-d", "docker=false")
    tool("copier", "copy", "--defaults", "--trust", "-r", pinned, *data, origin, "shop", cwd=tmp_path)
    assert build.compiled.tree == tree_on_disk(tmp_path / "shop")

    git(tmp_path, "clone", "--quiet", str(build.out), "clone")
    tool("copier", "update", "--defaults", "--trust", "clone", cwd=tmp_path)
    assert (tmp_path / "clone/a.txt").read_text() == "two\n"


def test_cookiecutter_gives_its_own_tree(build, tmp_path):
    files = {
        "{{ cookiecutter.module }}.py": Special(
            "100755", "{{ cookiecutter.python }} {{ cookiecutter.cli }}\r\n"
        ),
        "{% if cookiecutter.cli %}cli.py{% endif %}": "",
        "raw/a.html": "{{ kept }}",
    }
    variables = {"module": "{{ cookiecutter.slug | slugify }}", "python": ["3.11", "3.12"], "cli": True}
    template = cookie(files, **variables, _copy_without_render=["raw"])
    made = build(template, {"slug": "A B", "python": 3.12, "cli": False})
    assert made == {"a-b.py": "3.12 False\r\n", "raw/a.html": "{{ kept }}"}
    tool("cookiecutter", "--no-input", "template", "slug=A B", "python=3.12", "cli=no", cwd=tmp_path)
    assert build.compiled.tree == tree_on_disk(tmp_path / "A B")


def test_a_value_stays_text(build):
    assert build(cookie({"a": "{{ cookiecutter.v }}"}, v=""), {"v": "{{ 6 * 7 }}"}) == {"a": "{{ 6 * 7 }}"}
    with pytest.raises(InputError, match="'_extensions' would change the template's own settings"):
        build({}, {"_extensions": ["os"]}, trusted=True)


@pytest.mark.parametrize(
    "files",
    [
        {
            "copier.yml": "a: {type: str}\nsize: {choices: [s, m]}\n"
            "c: '{{ a.upper() }}'\nb: {type: int}\nd: {when: false}"
        },
        cookie({"x": ""}, a=None, size=["s", "m"], b=None),
        backstage(
            [], [{"required": ["a"], "properties": {"size": {"enum": ["s", "m"]}}}, {"required": ["b"]}]
        ),
    ],
    ids=["Copier", "cookiecutter", "Backstage"],
)
def test_all_wanted_values_are_named_at_once(build, files):
    with pytest.raises(InputError) as raised:
        build(files, {"size": "xl"})
    named = [line.split("(")[0].strip() for line in raised.value.detail.splitlines()[1:]]
    assert (raised.value.code, named) == (
        "missing_values",
        ["a is missing", "size is not accepted", "b is missing"],
    )


@pytest.mark.parametrize(
    "files",
    [
        {
            "copier.yml": "",
            "a.jinja": "{{ '%F %T' | strftime }}|{{ 999999999999 | ans_random }}|{{ make_secret() }}",
        },
        cookie(
            {
                "a": "{% now 'local', '%F %T' %}|{{ uuid4() }}"
                "|{{ random_ascii_string(9) }}|{% for _ in range(9) %}{{ range(99) | random }}{% endfor %}"
            }
        ),
    ],
    ids=["Copier", "cookiecutter"],
)
def test_the_clock_follows_from_the_project_and_chance_does_not(build, files, monkeypatch):
    time, *drawn = build(files)["a"].split("|")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time_again, *drawn_again = build(files)["a"].split("|")
    assert time == time_again == f"{BORN:%F %T}"
    assert not set(drawn) & set(drawn_again)


def test_a_template_that_draws_nothing_keeps_its_commit(build):
    build(cookie({"a": "{% now 'utc', '%F %T' %}"}))
    assert build.compiled.commit == "c4fb0b2451c5e23c579101b00433e59288b0f3f6"


def with_code(kind, code):
    if kind == "hook":
        return cookie({"a": ""}) | {"hooks/post_gen_project.py": code}
    tasks = [
        ["{{ _copier_python }}", "{{ _copier_conf.src_path }}/task.py"],
        {"command": "rm a", "when": False},
    ]
    return {"copier.yml": json.dumps({"_subdirectory": "p", "_tasks": tasks}), "p/a": "", "task.py": code}


@pytest.mark.parametrize("kind", ["hook", "task"])
def test_code_runs_only_if_trusted_and_is_otherwise_named(build, kind, caplog, monkeypatch):
    monkeypatch.setenv("ANY_NAME", "the-token")
    code = "import os\nos.mkdir('.git')\n"
    code += "for name in ('env', '.git/a', 'cache'): print(os.environ, file=open(name, 'w'))"
    files = with_code(kind, code + "\nprint('cache', file=open('.gitignore', 'w'))")
    assert list(build(files)) == ["a"]
    (skipped,) = build.compiled.skipped
    assert skipped.startswith(f"the {kind} ") and f"Not run: {skipped}" in caplog.text
    made = build(files, trusted=True)
    assert (list(made), build.compiled.skipped) == ([".gitignore", "a", "env"], ())
    assert "PATH" in made["env"] and "the-token" not in made["env"]


EXTENSION = """\
from jinja2.ext import Extension
class Own(Extension):
    def __init__(self, env): env.globals["own"] = 7
"""


@pytest.mark.parametrize(
    ("files", "made"),
    [
        (with_code("hook", "import os\nos.rename('a', 'b')"), {"b": ""}),
        (with_code("task", "import os\nos.rename('a', 'b')"), {"b": ""}),
        (cookie({"a": "{{ own }}"}, _extensions=["own.Own"]) | {"own.py": EXTENSION}, {"a": "7"}),
    ],
    ids=["hook", "task", "extension"],
)
def test_a_result_that_would_be_wrong_without_the_code_is_refused(build, files, made):
    with pytest.raises(InputError) as raised:
        build(files)
    assert raised.value.code == "template_not_trusted"
    assert build(files, trusted=True) == made


def test_a_failing_hook_is_quoted(build):
    with pytest.raises(InputError, match=r"exit status: 1.*No dashes, please"):
        build(with_code("hook", "raise SystemExit('No dashes, please')"), trusted=True)


def test_trusted_code_cannot_fetch_the_token_from_the_command_or_its_files(tmp_path):
    code = f"""\
import os
command = open(f"/proc/{{os.getppid()}}/stat").read().rpartition(")")[2].split()[1]
for path in (f"/proc/{{command}}/environ", "{tmp_path}/key.pem", "{tmp_path}/other"):
    try:
        open(path).read()
        open("read-" + os.path.basename(path), "w")
    except PermissionError:
        pass
"""
    write_files(tmp_path, {"key.pem": "key", "other": ""})
    repo.init(URL, write_files(tmp_path / "t", with_code("hook", code)), plan=tmp_path / "p", forge="gitea")
    env = os.environ | {"FORGEONCE_GITHUB_APP_KEY_FILE": str(tmp_path / "key.pem"), "FORGEONCE_TRUST": "1"}
    command = [sys.executable, "-m", "forgeonce", "repo", "publish", "--dry-run", "--plan", "p"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
    reached = ["read-environ", "read-key.pem"] if "no Landlock" in done.stderr else []
    assert done.stdout.split() == ["a", *reached, "read-other"]


def link(target):
    return Special("120000", target.encode())


ESCAPES = {
    "Copier link": lambda out: {"copier.yml": "", "a": link(f"{out}/secret")},
    "Copier manifest": lambda out: {"copier.yml": link(f"{out}/secret"), "a": ""},
    "Copier include": lambda out: {
        "copier.yml": "_preserve_symlinks: true",
        "l": link(out),
        "a.jinja": "{% include 'l/secret' %}",
    },
    "Copier data": lambda out: {
        "copier.yml": f"_external_data: {{d: {out}/secret}}",
        "a.jinja": "{{ _external_data.d }}",
    },
    "Copier glob": lambda out: {"copier.yml": "", "a.jinja": f"{{{{ '{out}/*' | fileglob }}}}"},
    "Copier name": lambda out: {"copier.yml": f"p: {out}/new", "{{ p }}": ""},
    "cookiecutter link": lambda out: cookie({"a": link(f"{out}/secret")}),
    "cookiecutter library": lambda out: cookie({"a": link(os.__file__)}, _copy_without_render=["a"]),
    "cookiecutter linked project": lambda out: {
        "cookiecutter.json": '{"slug": "a", "_copy_without_render": ["*"]}',
        "{{ cookiecutter.slug }}": link(json.__path__[0]),
    },
    "cookiecutter folder": lambda out: cookie({"a": link(out)}, _copy_without_render=["a"]),
    "cookiecutter include": lambda out: cookie({"a": "{% include 'secret' %}"}) | {"templates": link(out)},
    "cookiecutter name": lambda out: cookie({"{{ cookiecutter.p }}": ""}, p=f"{out}/new"),
    "cookiecutter dots": lambda out: cookie({"a": "", "{{ cookiecutter.p }}": ""}, p="../new"),
    "cookiecutter top": lambda out: cookie({"a": ""}, slug=f"{out}/new"),
    "cookiecutter Python": lambda out: cookie({"a": "{{ lipsum.__globals__ }}"}),
    "cookiecutter late extension": lambda out: (
        cookie({"a": ""}, _extensions=[], v="{{ cookiecutter._extensions.append('own.Own') }}")
        | {"own.py": EXTENSION}
    ),
    "Backstage url": lambda out: backstage([fetch(url=out)]),
    "Backstage linked url": lambda out: backstage([fetch()], skeleton=link(out)),
    "Backstage cookiecutter link": lambda out: backstage(
        [fetch("fetch:cookiecutter")], **{"skeleton/a": link(f"{out}/secret")}
    ),
    "Backstage cookiecutter Python": lambda out: backstage(
        [fetch("fetch:cookiecutter")], **{"skeleton/a": "{{ lipsum.__globals__ }}"}
    ),
    "Backstage target": lambda out: backstage([fetch(targetPath=out)], **{"skeleton/new": ""}),
    "Backstage through a link": lambda out: backstage(
        [fetch(), fetch(url="b", targetPath="l")], **{"skeleton/l": link(out), "b/new": ""}
    ),
    "Backstage delete": lambda out: backstage(
        [fetch(), {"action": "fs:delete", "input": {"files": ["l/*"]}}], **{"skeleton/l": link(out)}
    ),
    "Backstage source": lambda out: backstage(
        [fetch(), {"action": "publish:gitea", "input": {"sourcePath": "l"}}], **{"skeleton/l": link(out)}
    ),
}


@pytest.mark.parametrize("escape", ESCAPES)
def test_an_untrusted_template_stays_in_its_folders(build, tmp_path, escape):
    outside = write_files(tmp_path / "outside", {"secret": "word: hidden"})
    with pytest.raises(
        InputError, match=r"outside|forbidden|unsafe|own code|no files|is not a relative"
    ) as raised:
        build(ESCAPES[escape](str(outside)))
    assert "hidden" not in raised.value.detail
    assert [path.name for path in outside.iterdir()] == ["secret"]


def test_time_is_limited(build, monkeypatch):
    monkeypatch.setattr(generating, "MAX_SECONDS", 1)
    with pytest.raises(InputError, match="takes more than 1 s"):
        build(cookie({"a": "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"}))


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"copier.yml": "", "a.jinja": "\n{{ 1 / 0 }}"}, r"a\.jinja, line 2: division by zero"),
        ({"copier.yml": "a: ["}, r"copier\.yml.*line 1"),
        ({"template.yaml": "apiVersion: backstage.io/v1beta2\nkind: Template"}, "needs .*v1beta3"),
        (cookie({"a": "{{ cookiecutter.typo }}"}), r"file 'a'.*typo"),
        (cookie({"a": "\n{% if %}"}), r"a, line 2: Expected an expression"),
        ({"cookiecutter.json": "{}"}, "no folder beside"),
        (cookie({"a": ""}) | {"ccds.json": "{}"}, "only the ccds command"),
        (backstage([{"action": "roadiehq:utils:fs:replace"}]), "the files would be wrong"),
        (
            backstage([fetch()], **{"skeleton/a": "${{ 1 | own }}"}),
            r"step 1.*a, line 1: No filter named 'own'",
        ),
        (backstage([fetch(url="https://git.example.com/a/b")]), "not a local folder"),
        (
            backstage([fetch("fetch:cookiecutter", extensions=["own.Own"])], **{"skeleton/a": ""}),
            "need the Jinja extensions own.Own",
        ),
        (
            backstage([fetch("fetch:cookiecutter")], **{"skeleton/a": "{{ cookiecutter.typo }}"}),
            r"step 1.*file 'a'.*typo'\.$",
        ),
        (
            backstage([fetch("fetch:cookiecutter")], **{"skeleton/a": "{{ cookiecutter.owner | jsonify }}"}),
            r"step 1.*file 'a'.*owner'\.$",
        ),
        (backstage([fetch("fetch:rails")]), r"\(fetch:rails\): the files would be wrong"),
        (backstage([fetch(values={"a": "${{ steps.x.output.y }}"})]), "needs `steps`"),
    ],
)
def test_a_mistake_is_named(build, files, said):
    with pytest.raises(InputError, match=said):
        build(files)


def test_the_missing_extra_is_named(build, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "copier")
    with pytest.raises(InputError, match=r'pip install ".\[templates\]"'):
        build({"copier.yml": ""})


def test_a_backstage_template(build):
    database = {"properties": {"db": {"const": True}, "engine": {"default": "pg"}}}
    form = {
        "properties": {
            "port": {"type": "integer"},
            "db": {"type": "boolean", "default": True},
            "url": {"ui:field": "RepoUrlPicker"},
        },
        "dependencies": {
            "db": {"oneOf": [database, {"properties": {"db": {"const": False}}, "required": ["why"]}]}
        },
    }
    values = {
        "port": "${{ parameters.port }}",
        "to": "${{ parameters.url | parseRepoUrl }}",
        "db": "db-${{ parameters.engine }}",
    }
    steps = [
        fetch(values=values, copyWithoutTemplating=["ci/*"]),
        fetch("fetch:plain", "./docs", targetPath="docs"),
        fetch("fetch:plain", "./docs", targetPath="never") | {"if": "${{ parameters.db !== true }}"},
        fetch(url="./one", values={"n": "${{ each.value }}"}, templateFileExtension=True)
        | {"each": ["x", "y"]},
        {"action": "fs:delete", "input": {"files": ["*.tmp"]}},
        {"action": "fs:rename", "input": {"files": [{"from": "y", "to": "z/y"}]}},
        {"id": "publish", "action": "publish:github"},
        {"id": "second", **fetch("fetch:plain", "./docs")},
    ]
    files = {
        "skeleton/${{ values.to.repo }}.txt": "${{ values.port + 1 }} ${{ values.to.owner }} "
        "${{ values.db }} {{ a }}\r\n",
        "skeleton/ci/${{ values.port }}.yml": "${{ github.sha }}",
        "skeleton/${{ 'a' if values.absent }}/b": "",
        "skeleton/a.tmp": "",
        "docs/a.md": "${{ values.port }}",
        "one/${{ values.n }}.njk": "${{ values.n | upper }}",
    }
    assert build(backstage(steps, [form], **files), {"port": "80"}) == {
        "ci/80.yml": "${{ github.sha }}",
        "docs/a.md": "${{ values.port }}",
        "shop.txt": "81 acme db-pg {{ a }}\r\n",
        "x": "X",
        "z/y": "Y",
    }
    assert build.compiled.skipped == ("the step publish (publish:github)", "the step second (fetch:plain)")


def test_a_backstage_step_may_use_cookiecutter(build):
    values = {"name": "${{ parameters.name }}", "to": {"owner": "acme"}}
    step = fetch("fetch:cookiecutter", values=values, targetPath="in", copyWithoutRender=["raw"])
    files = {
        "skeleton/cookiecutter.json": '{"name": "", "loud": "{{ cookiecutter.name | upper }}"}',
        "skeleton/{{ cookiecutter.to.owner }}/a": "{{ cookiecutter.name | jsonify }} {{ cookiecutter.loud }}",
        "skeleton/raw/b": "{{ kept }}",
        "skeleton/hooks/post_gen_project.py": "raise SystemExit(1)",
    }
    delete = {"action": "fs:delete", "input": {"files": ["in/*.json", "in/hooks"]}}
    assert build(backstage([step, step, delete], **files), {"name": "a{{ 1 }}"}, trusted=True) == {
        "in/acme/a": '"a{{ 1 }}" A{{ 1 }}',
        "in/raw/b": "{{ kept }}",
    }


def test_a_backstage_skeleton_may_be_elsewhere_in_its_repository(build, tmp_path):
    git(tmp_path, "init", "--bare", "origin")
    files = {"a/template.yaml": backstage([fetch(url="../shared")])["template.yaml"], "shared/b": "${{ 1 }}"}
    commit = git_commit(tmp_path / "origin", "main", files)
    assert build({}, template={"git": "./origin", "commit": commit, "path": "a"}) == {"b": "1"}


def with_task(command):
    return {"copier.yml": json.dumps({"_tasks": [command]}), "setup.cfg": ""}


@pytest.mark.parametrize(
    "files",
    [
        cookie({"setup.cfg": ""}) | {"hooks/post_gen_project.py": "Path('setup.cfg').open(mode='w')"},
        with_task("echo x >> ./setup.cfg"),
    ],
    ids=["hook", "task"],
)
def test_code_that_writes_to_a_generated_file_is_refused(build, files):
    with pytest.raises(InputError, match="deletes, moves or rewrites"):
        build(files)


@pytest.mark.parametrize(
    ("code", "reworks"),
    [
        ("from os import remove\nremove(name)", True),
        ("find . -name '*.tmp' -delete", True),
        ("perl -pi -e s/a/b/ *", True),
        ("sed -E -i s/a/b/ *", True),
        ("chmod +x bin/run.sh", True),
        ("open(join('bin', 'run.sh'), 'r+')", True),
        ("for name in glob('*'): open(name, 'wb')", True),
        ("open('new.txt', 'w')", False),
        ("print(open('bin/run.sh').read(), 'w')", False),
        ("bin/run.sh > /dev/null", False),
        ("names.remove('a')  \n# rm bin/run.sh", False),
    ],
)
def test_which_code_is_part_of_the_result(code, reworks):
    assert untrusted.reworks(code, ["bin/run.sh"]) == reworks


def test_a_secret_answer_never_reaches_the_repository(build):
    questions = json.dumps({"key": {"type": "str", "secret": True, "default": "unset"}})
    files = ANSWERS | {"copier.yml": questions, ".env.jinja": "{{ key }}", ".gitignore": ".env"}
    assert "hunter2" not in str(build(files, {"key": "hunter2"}))
    with pytest.raises(InputError, match="'a' would hold the secret value 'key'") as raised:
        build({"a.jinja": "key={{ key }}"}, {"key": "hunter2"})
    assert "hunter2" not in raised.value.detail
    assert build({}, {"key": "unset"})["a"] == "key=unset"


def test_a_backstage_form_hides_pages_and_secrets(build):
    fields = {"cloud": {}, "token": {"ui:field": "Secret"}, "pin": {"ui:widget": "password", "minLength": 9}}
    pages = [
        {"properties": fields, "required": ["token"]},
        {"when": "${{ parameters.cloud === 'AWS' }}", "required": ["region"]},
    ]
    files = backstage([fetch(values="${{ parameters }}")], pages, **{"skeleton/a": "${{ values | dump }}"})
    assert build(files, {"cloud": "GCP", "token": "hunter2"}) == {"a": '{"cloud":"GCP"}'}
    with pytest.raises(InputError, match=r"pin is not accepted.*\n  region is missing$") as raised:
        build({}, {"cloud": "AWS", "pin": "hunter2"})
    assert "hunter2" not in raised.value.detail and "token" not in raised.value.detail


def test_the_backstage_step_that_pushes_says_which_folder(build):
    entity = {"kind": "Component", "metadata": {"name": "${{ 'shop' }}"}}
    steps = [
        {"action": "publish:gitlab", "if": False, "input": {"sourcePath": "never"}},
        fetch("fetch:plain", targetPath="repo"),
        {"action": "fs:readdir", "input": {"paths": ["."]}},
        {"action": "catalog:write", "input": {"entity": entity, "filePath": "repo/catalog-info.yaml"}},
        {"action": "github:repo:push", "input": {"sourcePath": "repo"}},
    ]
    assert build(backstage(steps, **{"skeleton/a": ""})) == {
        "a": "",
        "catalog-info.yaml": "kind: Component\nmetadata:\n  name: shop\n",
    }


def test_a_secret_answer_is_checked_with_the_others_and_not_quoted(build):
    questions = {"key": {"secret": True, "default": "", "validator": "{{ key }} is weak"}, "title": {}}
    with pytest.raises(InputError, match=r"key is not accepted \(\[masked\] is weak\)\n  title is missing"):
        build({"copier.yml": json.dumps(questions)}, {"key": "hunter2"})
