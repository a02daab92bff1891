"""The action and the templates, their shell steps run as a runner would run them, with the real ruff."""

import ast
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from harness.jobs import PROJECT, WORKFLOW, actions_env, pipeline_env, pull_event, run_event, template
from harness.simulator import git
from harness.tools import program
from packaging.requirements import Requirement

github = pytest.mark.parametrize("world", ["github"], indirect=True)
ACTION = yaml.safe_load((PROJECT / "action.yml").read_text())
INSTALL, PUBLISH = ACTION["runs"]["steps"]
PREFIX = Path(sys.executable).parents[1]
RUFF = {"ruff.toml": 'lint.select = ["F401"]\n'}
BODY = "".join(f"value_{n} = {n}\n" for n in range(10))
BASE = {"app.py": BODY, **RUFF}
HEAD = {"app.py": f"{BODY}import os\n"}
MERGED = {"app.py": f"first = 1\nsecond = 2\n{BODY}import os\n"}


class Runner:
    """One job, in a workspace at the same path as every other job's."""

    def __init__(self, folder, env, files=None):
        self.workspace, self.temp, self.store = folder / "workspace", folder / "temp", folder / "artifacts"
        for fresh in (self.workspace, self.temp):
            shutil.rmtree(fresh, ignore_errors=True)
            fresh.mkdir()
        (self.temp / "forgeonce").symlink_to(PREFIX)  # What the action's first step would install.
        self.files, self.summary = files or {}, self.temp / "summary.md"
        self.env = {name: value for name, value in env.items() if name != "FORGEONCE_TOKEN"}
        self.env |= {
            "PATH": f"{PREFIX / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "RUNNER_TEMP": str(self.temp),
            "GITHUB_STEP_SUMMARY": str(self.summary),
        }
        token = env.get("FORGEONCE_TOKEN", "")
        self.context = {"github.token": token, "secrets.FORGEONCE_TOKEN": token, "runner.temp": self.temp}

    def fill(self, text, more=None):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: str((self.context | (more or {}))[match[1]]), text)

    def shell(self, script, env=None):
        command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script]
        env = self.env | (env or {})
        return subprocess.run(command, cwd=self.workspace, env=env, capture_output=True, text=True)

    def action(self, given, step=PUBLISH):
        assert given.keys() <= ACTION["inputs"].keys()
        values = {name: spec.get("default", "") for name, spec in ACTION["inputs"].items()} | given
        inputs = {f"inputs.{name}": self.fill(value) for name, value in values.items()}
        return self.shell(step["run"], {name: self.fill(text, inputs) for name, text in step["env"].items()})

    def checkout(self):
        for path, text in self.files.items():
            (self.workspace / path).write_text(text)

    def workflow(self, name):
        """The result of the last shell step."""
        (job,) = yaml.safe_load(template(name))["jobs"].values()
        for step in job["steps"]:
            uses, given = step.get("uses", ""), step.get("with", {})
            if uses.startswith("actions/checkout@"):
                self.checkout()
            elif uses.startswith("actions/upload-artifact@"):
                (self.store / given["name"]).mkdir(parents=True)
                shutil.copy(self.workspace / given["path"], self.store / given["name"])
            elif uses.startswith("actions/download-artifact@"):
                shutil.copytree(self.store / given["name"], self.fill(given["path"]))
            elif step.get("run") != "pipx install ruff" and not uses.startswith("actions/cache@"):
                done = self.action(given) if "/forgeonce@" in uses else self.shell(step["run"])
                assert done.returncode == 0, done.stderr
        return done


def threads(pull):
    return [(comment.path, comment.line) for comment in pull.comments() if comment.thread]


def test_actionlint_accepts_the_workflows_and_their_use_of_the_action(tmp_path):
    git(tmp_path, "init", "--quiet")
    shutil.copy(PROJECT / "action.yml", tmp_path)
    (folder := tmp_path / ".github" / "workflows").mkdir(parents=True)
    for path in (PROJECT / "templates").glob("git[he]*.yml"):
        # Only a local action has its inputs checked.
        (folder / path.name).write_text(re.sub(r"uses: \S+/forgeonce@\S+", "uses: ./", path.read_text()))
    # actionlint does not read a composite action's steps, so they are given to it as a workflow's.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": [INSTALL, PUBLISH]}
    steps = {"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"action": job}}
    (folder / "steps.yml").write_text(yaml.safe_dump(steps))
    command = [program("actionlint"), "-shellcheck", program("shellcheck")]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (len(list(folder.iterdir())), done.returncode, done.stdout + done.stderr) == (5, 0, "")


def test_the_pins_meet_the_projects_requirements_and_name_no_host():
    project = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]
    groups = {"core": project["dependencies"], "policy": project["optional-dependencies"]["policy"]}
    for name, wanted in groups.items():
        entries = (PROJECT / "requirements" / f"{name}.txt").read_text().replace("\\\n", "").splitlines()
        assert all("--hash=sha256:" in entry and "://" not in entry for entry in entries)
        pins = [re.match(r"(\S+)==(\S+)", entry).groups() for entry in entries]
        for requirement in map(Requirement, wanted):
            versions = [version for library, version in pins if library == requirement.name]
            assert versions and all(version in requirement.specifier for version in versions), requirement


def test_the_action_installs_from_its_own_folder_and_imports_nothing_of_the_pull_requests(tmp_path):
    traps = dict.fromkeys(
        ["venv.py", "pip.py", "subprocess.py", "click.py"], "raise SystemExit('imported from the checkout')"
    )
    of_the_project = {"PYTHONPATH": str(tmp_path / "workspace"), "PIP_REQUIRE_VIRTUALENV": "true"}
    runner = Runner(tmp_path, {**os.environ, **of_the_project, "GITHUB_ACTION_PATH": str(PROJECT)}, traps)
    runner.checkout()
    (runner.temp / "forgeonce").unlink()
    done = runner.action({"python": sys.executable, "extras": ""}, INSTALL)
    assert done.returncode == 0, done.stderr
    assert runner.shell('"$RUNNER_TEMP/forgeonce/bin/forgeonce" --version').stdout.startswith("forgeonce ")

    def check_policy(text):
        """Whether the extra is there afterwards."""
        (runner.workspace / "policy.yaml").write_text(text)
        done = runner.shell('"$RUNNER_TEMP/forgeonce/bin/forgeonce" policy check policy.yaml')
        assert done.returncode == 0, done.stderr
        return bool(list(runner.temp.glob("forgeonce/lib/*/site-packages/cel_expr_python")))

    assert not check_policy("reports: {ruff: {run: ruff check}}")
    assert check_policy("version: 1\nrules: [{name: few, paths: [a.yaml], obligation: x, require: new < 9}]")


def test_an_old_python_gets_as_far_as_the_installers_own_error():
    script = ast.parse((PROJECT / "install.py").read_text(), feature_version=(3, 6))
    signatures = [node.args for node in script.body if isinstance(node, ast.FunctionDef)]
    evaluated = [node for signature in signatures for node in ast.walk(signature)]
    assert evaluated and not any(isinstance(node, ast.Subscript | ast.BinOp) for node in evaluated)


@github
def test_inputs_stay_text(world, tmp_path):
    assert "${{" not in INSTALL["run"] + PUBLISH["run"]
    pull = world.open(BASE, HEAD)
    name = "--merge $(touch ran) `touch ran`; *.txt"
    runner = Runner(tmp_path, actions_env(world, pull, tmp_path), {name: "app.py:11:1: error: Unused\n"})
    runner.checkout()
    given = {"reports": f"\n  {name}\r\n\n", "args": "--max-threads=5\n--format\ntext", "fail-on": "error"}
    done = runner.action(given)
    assert (done.returncode, threads(pull)) == (1, [("app.py", 11)]), done.stderr
    assert not (runner.workspace / "ran").exists()


@github
@pytest.mark.parametrize(("lost", "code", "posted"), [(1, 0, 1), (9, 75, 0)])
def test_the_action_runs_again_while_an_outcome_is_unknown(world, tmp_path, lost, code, posted):
    pull = world.open({**BASE, WORKFLOW: template("github.yml")}, HEAD)
    runner = Runner(tmp_path, actions_env(world, pull, tmp_path), {"note.md": "Coverage: 91%"})
    runner.checkout()
    fault = world.front.inject(502, "lost", times=lost)
    done = runner.action({"note": "note.md", "retry-delay": "0", "doctor": "true"})
    assert (done.returncode, len(fault.hits), len(pull.comments())) == (code, min(lost, 3), posted)
    assert done.stdout.startswith("duplicate_prevention: single-writer-serialized\n")


def merge_commit(pull):
    """The temporary commit of a simulated forge, after the target has pushed the changed line down."""
    tip = pull.push_target({"app.py": f"first = 1\nsecond = 2\n{BODY}"})
    store = (pull.project if hasattr(pull, "project") else pull.target).store
    return store.history.commit("temporary", MERGED, [tip, pull.head])


@github
def test_the_github_workflow_puts_findings_from_the_merge_commit_on_the_heads_lines(world, tmp_path):
    pull = world.open(BASE, HEAD)
    env = actions_env(world, pull, tmp_path, GITHUB_SHA=merge_commit(pull))
    for _ in range(2):
        world.front.reset()
        Runner(tmp_path, env, BASE | MERGED).workflow("github.yml")
        assert threads(pull) == [("app.py", 11)]
    assert world.front.writes == []


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_the_gitlab_job_does_the_same_in_a_merged_results_pipeline(world, tmp_path):
    pull = world.open(BASE, HEAD)
    more = {"CI_COMMIT_SHA": merge_commit(pull), "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": pull.head}
    runner = Runner(tmp_path, pipeline_env(world, pull, **more), BASE | MERGED)
    runner.checkout()
    job = yaml.safe_load(template("gitlab-ci.yml"))["forgeonce"]
    # As gitlab-runner calls a script before 19.1. A command that merely fails then ends bash with 1.
    script = ": | eval " + shlex.quote("\n".join(job["script"])) + "\nexit 0"
    token = {"FORGEONCE_TOKEN": world.token()}
    world.front.inject(502, "lost")
    assert runner.shell(script, token).returncode == job["retry"]["exit_codes"]
    assert (runner.shell(script, token).returncode, threads(pull)) == (0, [("app.py", 11)])
    (issue,) = json.loads((runner.workspace / job["artifacts"]["reports"]["codequality"]).read_text())
    assert issue["check_name"] == "F401"


def test_the_gitlab_job_is_in_a_stage_that_cannot_start_a_pipeline():
    """GitLab drops a pipeline that has only .pre and .post jobs: lib/gitlab/ci/pipeline/chain/populate.rb."""
    (job,) = yaml.safe_load(template("gitlab-ci.yml")).values()
    assert (job["stage"], job["needs"]) == (".post", [])


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_the_gitea_workflow_on_a_real_merge_commit(world, tmp_path):
    pull = world.open(BASE, HEAD)
    pull.push_target({"app.py": f"first = 1\nsecond = 2\n{BODY}"})
    runner = Runner(tmp_path, actions_env(world, pull, tmp_path))
    signed_in = f"http.extraHeader=Authorization: token {world.token()}"
    git(runner.workspace, "-c", signed_in, "clone", "--quiet", f"{world.site.url}/{pull.repo}.git", ".")
    git(runner.workspace, "merge", "--quiet", "--no-edit", pull.head)
    runner.workflow("gitea.yml")
    assert threads(pull) == [("app.py", 11)]


@github
def test_a_read_only_token_falls_back_to_annotations(world, tmp_path):
    world.token_kind, world.read_only = "actions", True
    pull = world.open(BASE, HEAD, fork=True)
    env = actions_env(world, pull, tmp_path, event=pull_event(pull, pull.source.path))
    runner = Runner(tmp_path, env, BASE | HEAD)
    done = runner.workflow("github.yml")
    assert re.search(r"^::error file=app.py,line=11,.*imported but unused", done.stderr, re.M)
    assert "F401" in runner.summary.read_text()
    assert pull.comments() == []


@github
def test_two_jobs_publish_a_forks_reports_on_its_own_commit_only(world, tmp_path):
    world.token_kind = "actions"
    bystander = world.open(BASE, HEAD)
    pull = world.open({}, HEAD, fork=True, beside=bystander)
    Runner(tmp_path, {}, BASE | HEAD).workflow("github-fork-lint.yml")
    event = run_event(pull, pull.source.path, head_branch="feature-2")
    env = actions_env(world, pull, tmp_path, "workflow_run", event, GITHUB_SHA=pull.target_log()[0])

    publisher = Runner(tmp_path, env)
    publisher.workflow("github-fork-publish.yml")
    assert (threads(pull), bystander.comments()) == ([("app.py", 11)], [])
    assert list(publisher.workspace.iterdir()) == []

    pull.push({"app.py": f"{BODY}import sys\n"})
    world.front.reset()
    Runner(tmp_path, env).workflow("github-fork-publish.yml")
    assert world.front.writes == []
