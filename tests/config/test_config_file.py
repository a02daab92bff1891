"""The settings under `reports`: which files are valid, and which of them ask for a decision."""

import json
import re

import pytest
from harness.policies import POLICY, judged, policy, review, routine, rule

from forgeonce.config.local_files import reports_in
from forgeonce.config.sources import Sources
from forgeonce.documents.shape import InvalidFile
from forgeonce.policy.load import PolicyFiles, problems_in

LINTERS = """\
reports:
  ruff:
    run: ruff check --output-format sarif
    paths: ["**/*.py"]
    ignore: {paths: ["vendor/**"], rules: ["COM*"]}
    severity: {"E5*": info}
"""


@pytest.mark.parametrize(
    ("text", "decides"),
    [
        (LINTERS, False),
        (f"version: 1\n{LINTERS}", False),
        ("reports: {ruff: {}}", False),
        (f"{LINTERS}    effects: {{error: block}}", True),
        (f"version: 1\n{LINTERS}merge: {{}}", True),
        ("version: 1", True),
        ("version: 1\nreports: {ruff: {}}", True),
    ],
)
def test_which_files_ask_for_a_decision(text, decides):
    assert PolicyFiles(text.encode()).compile().decides is decides
    assert PolicyFiles(LINTERS.encode(), text.encode()).compile().decides is decides


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("{}", "1: missing key 'version'"),
        ("reports: {}\nrules: []", "1: missing key 'version'"),
        ("reports:\n a:\n  cmd: x", "3: unknown key 'cmd'"),
        ("reports:\n a:\n  run: ' '", "3: run: is blank"),
        ("reports:\n a:\n  paths: [/src]", "3: paths: write paths from"),
        ("reports:\n a:\n  ignore:\n   paths: [vendor/]", "4: paths: write paths from"),
        ("reports:\n a:\n  severity:\n   E1: low", "4: E1: must be one of info"),
        ("reports:\n a:\n  severity: info", "3: severity: Expected `object`"),
        ("reports:\n a:\n  format: serif", "3: format: Unknown format"),
        ("reports:\n a:\n  efm: '%f:%y'", "3: efm: "),
        ("reports:\n a:\n  efm: '%f:%m'\n  format: text", "4: format: efm describes"),
    ],
)
def test_a_mistake_is_named_by_its_line(text, problem):
    [found] = problems_in(text.encode())
    assert f"{found.line}: {found.message}".startswith(problem)
    if "version" not in problem:  # `check` and `init` do not ask for one.
        with pytest.raises(InvalidFile, match=re.escape(problem)):
            reports_in(POLICY, text.encode())


@pytest.mark.parametrize(
    ("globs", "covered"),
    [
        (["src"], ["src/a.py", "src/gen/b.py"]),
        (["src", "!src/gen"], ["src/a.py"]),
        (["**/gen"], ["src/gen/b.py"]),
        (["{src,lib}"], ["src/a.py", "src/gen/b.py"]),
        (["src/*"], ["src/a.py"]),
    ],
)
def test_a_folders_name_stands_for_its_files(globs, covered):
    text = json.dumps({"reports": {"a": {"run": "a", "paths": globs, "ignore": {"paths": globs}}}})
    sources, paths = Sources.of(PolicyFiles(text.encode()).compile()), ["src/a.py", "src/gen/b.py", "src.py"]
    assert [path for path in paths if sources.commands([path])] == covered
    assert [path for path in paths if sources.mutes_path("a", path)] == covered


@pytest.mark.parametrize("after", ["size: 2\n", "size:  1\n", "size: 20\n", "size: 1\nmore: 1\n", "{"])
def test_linters_alone_change_no_decision_of_the_other_file(after):
    deciding = policy(rule(paths=["*.yaml"], pointers=["/size"], require="new < 10"))

    def decision(own, shared=None):
        return judged(own, {"a.yaml": "size: 1\n"}, {"a.yaml": after}, shared=shared).decision

    alone = "APPROVE" if after == "size: 2\n" else "REVIEW"
    assert [decision(deciding), decision(deciding, LINTERS), decision(LINTERS, deciding)] == [alone] * 3


def test_an_organisations_linters_are_still_required_and_its_merge_key_still_forbids():
    def decision(shared, sources):
        return judged(policy(rule()), {"a.py": "1"}, {}, shared=shared, sources=sources).decision

    assert (decision(LINTERS, ["ruff"]), decision(LINTERS, [])) == ("APPROVE", "REVIEW")
    assert decision(f"version: 1\n{LINTERS}merge: {{}}", ["ruff"]) == "REVIEW"


def test_an_organisations_linters_leave_the_repository_its_ignored_checks():
    own = b"{version: 1, merge: {ignore_checks: [docs]}}"
    assert PolicyFiles(own, LINTERS.encode()).compile().ignores_check("docs")


@pytest.mark.parametrize(("changed", "decision"), [("a.txt", "APPROVE"), ("src/a.py", "REVIEW")])
def test_a_report_is_needed_only_if_one_of_its_paths_changed(changed, decision):
    text = policy(rule(), reports={"ruff": {"paths": ["**/*.py"], "effects": {"error": "block"}}})
    judgement = judged(text, {changed: "1"}, {}, sources=[])
    assert (judgement.decision, judgement.lacks_a_blocking_report) == (decision, decision == "REVIEW")


def test_a_repository_cannot_excuse_a_report_that_its_organisation_lists():
    own = "reports: {ruff: {paths: [nothing]}}"
    judgement = judged(own, {"a.txt": "1"}, {}, shared=policy(rule(), reports={"ruff": {}}), sources=[])
    assert judgement.missing == ("The policy lists the report ruff, which this run was not given.",)


@pytest.mark.parametrize("world", ["github"], indirect=True)
@pytest.mark.parametrize(("more", "statuses"), [("", 0), ("    effects: {error: block}\n", 1)])
def test_linters_alone_bring_no_decision_and_no_status(world, more, statuses):
    pull = routine(world, LINTERS + more)
    receipt = review(world, pull, merge=False, note="A note.")
    assert [op.action for op in receipt.operations].count("set_status") == statuses
    assert ("REVIEW" in pull.comments()[0].body) is bool(statuses)


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_a_change_that_breaks_the_settings_is_told(world):
    pull = routine(world, LINTERS, {POLICY: f"{LINTERS}    format: serif\n"})
    review(world, pull, merge=False)
    assert "would make the policy invalid" in pull.comments()[0].body


def test_a_repositorys_file_cannot_make_a_change_of_no_value_count():
    shared = policy(rule(paths=["*.yaml"], pointers=["/size"], require="new < 10"))
    judgement = judged("version: 1", {"a.yaml": "size: 1\n"}, {"a.yaml": "size:  1\n"}, shared=shared)
    assert judgement.missing == ("No value changes, so there is nothing for a rule to prove.",)
