import json
import re
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from harness.policies import GROWTH, POLICY, TOPICS, policy, rule, topic
from harness.simulator import git, git_commit
from harness.world import Special

from forgeonce.cli import main
from forgeonce.errors import InputError
from forgeonce.policy.language.policy_file import json_schema
from forgeonce.policy.load import Origin

ROOT = Path(__file__).parents[2]
EXAMPLES = [
    ROOT / "examples/policies" / name
    for name in (
        "kafka-topics",
        "team-membership",
        "dependency-bumps",
        "request-hygiene",
        "owners-and-quotas",
    )
]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*args):
        code = main(["policy", *map(str, args)])
        out, err = capsys.readouterr()
        return code, json.loads(out) if "--json" in args else out + err

    return run


def test_the_published_schema_is_the_codes():
    published = json.loads((ROOT / "schema/policy.schema.json").read_text())
    assert published == json.loads(json.dumps(json_schema())), "Write json_schema() to the file again."
    jsonschema.Draft202012Validator.check_schema(published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(policy(rule(pointer="/a"))), published)


@pytest.mark.parametrize("folder", EXAMPLES, ids=lambda folder: folder.name)
def test_the_examples(run, folder):
    jsonschema.validate(yaml.safe_load((folder / "policy.yaml").read_text()), json_schema())
    assert run("check", folder / "policy.yaml", "--json")[1]["can_approve"]
    code, results = run("test", folder / "cases.yaml", "--json")
    assert (code, results["failed"]) == (0, 0)
    assert {case["decision"] for case in results["cases"]} == {"APPROVE", "REVIEW", "BLOCK"}


def test_the_manuals_examples(run):
    blocks = re.findall(r"```yaml\n# (\.forgeonce\S+)\n(.*?)```", (ROOT / "docs/policy.md").read_text(), re.S)
    for name, text in blocks:
        Path(name).write_text(text)
    assert run("check") == (0, ".forgeonce.yaml is valid, with 1 rule. Approval needs: bounded-change.\n")
    assert run("test")[1].endswith("2 passed, 0 failed\n")


def test_check_names_every_error_of_shape_with_its_line(run):
    Path(POLICY).write_bytes(
        b"\xef\xbb\xbfversion: 2\r\n"
        b"reports:\r\n  lint:\r\n    effects: {fatal: block}\r\n"
        b"rules:\r\n  - name: a\r\n    path: [a]\r\n    require: true\r\n    otherwise: deny\r\n"
        b"    pointers:\r\n      - /fine\r\n      - no-slash\r\n"
    )
    code, said = run("check", "--json")
    assert (code, said["error"]) == (2, "invalid_policy")
    assert [problem["line"] for problem in said["problems"]] == [1, 4, 6, 7, 9, 12]
    assert ".forgeonce.yaml:7: unknown key 'path'; did you mean 'paths'?" in said["detail"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", ":1: the file: expected a mapping"),
        ("version: 1\nrules: []\nrules: []", ":3: duplicate key 'rules'"),
        ("version: 1\n---\nversion: 1", ":3: only one document"),
        ("version: true", ":1: version: must be one of 1"),
        ("version: '1'", ':1: version: must be one of 1, not "1"'),
        ("merge:\n\tmethod: squash", ":2: found character that cannot start any token; is the tab near"),
        ("version:\xa01\nrules: []", ":2: mapping values are not allowed in this context; is the no-break"),
        ("version: 1\nmerge:\n  obligations:\n    - safe", ":4: no rule proves the obligation 'safe'"),
        ("version: 1\nreports:\n  lint: {effects: {error: require-review}}", ":3: reviewers:"),
        (policy(rule(require="nwe > 1")), ":10: require: undeclared reference to 'nwe'"),
        ("rules:\n- paths: [**/*.yaml]", "text that starts with * or { needs quotes"),
        ("rules:\n- require: !has(new.a)", ":2: require: YAML reads a leading ! as a tag"),
        (policy(method="sqash"), 'method: must be one of merge, squash, rebase, not "sqash"'),
        (policy(rule(comments=False)), "comments: must be one of compare, ignore"),
        (policy(rule("a b")), "name: must be a name of letters"),
        (policy(rule(pointers=["a"])), 'pointers: must be a pointer that starts with /, not "a"'),
        (policy(rule(require="'mr.x' in mr.lables")), "mr has no field 'lables'"),
        (policy(rule(require="new >")), ":10: require: Syntax error"),
        (policy(rule(require="file")), "require: gives string, not true or false"),
        (policy(rule(require="true" + " " * 5000)), "length <= 4096"),
        (policy(rule(require="true\0 && false")), "require:"),
        (policy(rule(), rule()), "another rule is named 'rule'"),
        (policy(rule(paths=["/a"])), "from the repository's root"),
        (policy(rule(paths=["{1..9999}"])), "paths:"),
        (policy(rule(pointers=[])), "pointers:"),
        (policy(rule(pointers=["/a"], kinds=["rename"])), "kinds:"),
        (policy(rule(keys={"members": "id"})), "keys:"),
        (policy(rule(message="{value}")), "{value} is not one of"),
        (policy(rule(otherwise="require-review")), "needs reviewers"),
    ],
    ids=range(29),
)
def test_check_refuses(run, text, said):
    Path(POLICY).write_text(text)
    code, output = run("check")
    assert code == 2
    assert said in output


def test_check_leaves_an_organisations_obligations_to_it(run):
    Path(POLICY).write_text(policy())
    Path("org.yaml").write_text(policy(GROWTH))
    assert (run("check")[0], run("check", "--policy-from", "org.yaml")[0]) == (2, 0)
    assert run("check", "absent.yaml", "--json")[1]["error"] == "unreadable_file"


def test_rules_need_the_extra_and_reports_do_not(run, monkeypatch):
    from forgeonce.policy.language.expression import _library

    _library.cache_clear()
    monkeypatch.setitem(sys.modules, "cel_expr_python.cel", None)
    Path(POLICY).write_text("version: 1\nreports: {lint: {}}")
    assert run("check")[0] == 0
    Path(POLICY).write_text(policy(GROWTH))
    code, output = run("check")
    assert code == 2
    assert 'pip install ".[policy]"' in output


@pytest.mark.parametrize("text", ["", "a/b", "a/b:c", "a:c@main", "a/b:../c@main", "a/b:/c@main"])
def test_policy_from_needs_all_three_parts(text):
    with pytest.raises(InputError, match="OWNER/REPO:PATH@REF"):
        Origin.parse(text)


def test_failing_and_malformed_cases(run):
    def cases(**case):
        Path(".forgeonce.cases.yaml").write_text(json.dumps({"base": {TOPICS: topic()}, "cases": [case]}))
        return run("test")

    Path(POLICY).write_text(policy(GROWTH, rule("move", kinds=["rename"])))
    shrunk = {"name": "shrink", "head": {TOPICS: topic(6)}}
    code, output = cases(**shrunk, decision="APPROVE")
    assert code == 1
    assert "got      REVIEW, failing partitions-only-grow" in output
    assert cases(**shrunk, decision="REVIEW", fails=[])[0] == 1
    assert cases(**shrunk)[0] == cases(name="gone", head={"absent": None}, decision="REVIEW")[0] == 2
    moved = {"renames": {TOPICS: "topics/b.yaml"}, "head": {"topics/b.yaml": topic(24)}}
    assert cases(name="move", **moved, decision="APPROVE")[0] == 0


@pytest.fixture
def branch(tmp_path):
    """Commits files to `feature`, which is checked out. `main` has moved on since it branched."""
    git(tmp_path, "init", "--initial-branch=feature")
    text = policy(GROWTH, rule("docs", paths=["*.md"], kinds=["rename"]), reports={"lint": {}})
    start = git_commit(tmp_path, "main", {POLICY: text, TOPICS: topic(), "é 1.md": "Words\n"})
    git_commit(tmp_path, "main", {"later.txt": ""}, start)
    return lambda files: git_commit(tmp_path, "feature", files, start)


def test_explain_goes_rule_by_rule_with_the_bases_policy(run, branch):
    branch({POLICY: policy(rule()), TOPICS: topic(6, days=1)})
    assert run("explain", "--base", "main") == (
        0,
        """\
partitions-only-grow (proves safe; otherwise challenge)
  fail  modify topics/shop.yaml:3 at /orders/partitions: Partitions go from 12 to 6.
docs (proves safe; otherwise comment): no match
Assumed to be clean: lint
Decision: REVIEW
  - .forgeonce.yaml is policy, and a change to it is never approved.
  - topics/shop.yaml at /orders/partitions fails partitions-only-grow: a person must merge.
  - .forgeonce.yaml: no rule proves safe.
  - topics/shop.yaml at /orders/retention_days: no rule proves safe.
""",
    )


def test_explain_sees_renames_and_modes_and_tries_other_policies(run, branch):
    branch({TOPICS: topic(24), "é 1.md": None, "b.md": "Words\n"})
    code, account = run("explain", "--base", "main", "--json")
    assert (code, account["decision"]) == (0, "APPROVE")
    assert [[change["kind"] for change in each["changes"]] for each in account["rules"]] == [
        ["modify"],
        ["rename"],
    ]
    Path("new.yaml").write_text(
        policy(rule(require="'ok' in mr.labels && mr.target_branch == 'main'", otherwise="block"))
    )
    trial = ("explain", "--base", "main", "--policy", "new.yaml")
    assert (run(*trial)[0], run(*trial, "--label", "ok")[0]) == (1, 0)
    branch({TOPICS: Special("100755", topic(24).encode())})
    assert "mode changes" in run("explain", "--base", "main")[1]


def test_explain_needs_a_commit_and_a_base(run, branch):
    assert run("explain", "--base", "main", "--json")[1]["error"] == "no_checkout"
    branch({TOPICS: topic(24)})
    assert run("explain", "--base=--all", "--json")[1]["error"] == "bad_ref"


def test_a_failing_case_says_why_its_rule_could_not_be_evaluated(tmp_path, capsys):
    (tmp_path / POLICY).write_text(policy(rule(require="new <= 2 * quantity(old)")))
    case = {"name": "a", "base": {"a.yaml": "a: 1"}, "head": {"a.yaml": "a: 2"}, "decision": "APPROVE"}
    (tmp_path / "cases.yaml").write_text(json.dumps({"cases": [case]}))
    assert main(["policy", "test", str(tmp_path / "cases.yaml")]) == 1
    assert (
        "a.yaml at /a: rule could not be evaluated: * does not apply to (int64, double)"
        in capsys.readouterr().out
    )
