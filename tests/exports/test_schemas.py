"""The shipped JSON Schemas: that they are the records', and that real output fits them."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml
from harness.jobs import PROJECT
from harness.reviewing import Case, source

from forgeonce import repo
from forgeonce.cli import main
from forgeonce.review.plan.marker import SENTINEL
from forgeonce.schemas import SCHEMAS

STORED = PROJECT / "tests/first_release/stored"
POLICY = "version: 1\nrules: [{name: frozen, paths: [a.yaml], obligation: safe, require: false}]\n"


def shipped(name):
    return (PROJECT / "schema" / f"{name}.schema.json").read_text()


def fits(name, document):
    return jsonschema.Draft202012Validator(json.loads(shipped(name))).is_valid(document)


def marker_of(body):
    return json.loads(body.partition("\n")[0].removeprefix(SENTINEL).removesuffix("-->"))


@pytest.mark.parametrize("name", SCHEMAS)
def test_the_shipped_schema_is_the_records(name, capsys, tmp_path):
    assert main(["schema", name]) == main(["schema", "--write", str(tmp_path)]) == 0
    assert capsys.readouterr().out == shipped(name), "Run `forgeonce schema --write schema`."
    assert (tmp_path / f"{name}.schema.json").read_text() == shipped(name)
    jsonschema.Draft202012Validator.check_schema(json.loads(shipped(name)))
    assert not re.search(r"\\\\[AZ]|\(\?[Paimsx]", shipped(name)), "Patterns are JavaScript's."
    assert not fits(name, {"kind": "other"})


@pytest.mark.parametrize("world", ["gitlab"], indirect=True)
def test_a_reviews_markers_receipts_and_record(world, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case = Case(
        world, {"a.py": source("a"), "a.yaml": "a: 2\n"}, {".forgeonce.yaml": POLICY, "a.yaml": "a: 1\n"}
    )
    world.front.inject(502, "lost")
    failed = json.loads(case.command("--json").stdout)
    receipt = json.loads(case.command("--json", "--record", "record.json", "--fail-on", "error").stdout)
    record = json.loads(Path("record.json").read_bytes())
    markers = [marker_of(comment.body) for comment in case.pull.comments()]
    assert ("error" in failed, len(record["findings"]), len(markers)) == (True, 2, 3)
    for name, document, spoiled in [
        ("receipt", failed, {"error": 1}),
        ("receipt", receipt, {"operations": [{"action": "merge"}]}),
        ("decision-record", record, {"decision": "MAYBE"}),
        *(("marker", marker, {"occurrence": "sha256:0"}) for marker in markers),
    ]:
        assert (fits(name, document), fits(name, document | spoiled)) == (True, False), document


def test_a_new_plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = {"topics": ["shop"]}
    repo.init(
        "https://gitlab.com/acme/shop", str(STORED / "template"), values={"name": "a"}, settings=settings
    )
    plan = yaml.safe_load(Path("forgeonce-plan.yaml").read_text())
    assert (plan["settings"], fits("plan", plan)) == (settings, True)
    assert not any(
        fits("plan", plan | spoiled) for spoiled in ({"forge": "cvs"}, {"project": "1"}, {"typo": 1})
    )


def test_what_the_first_release_wrote():
    """Its command made the receipt and the record, on the merge request of the test above."""
    reviews = [json.loads(path.read_bytes()) for path in STORED.glob("review-*.json")]
    markers = [marker_of(comment["body"]) for review in reviews for comment in review["comments"]]
    assert [fits("marker", marker) for marker in markers] == [True] * 30
    assert fits("plan", yaml.safe_load((STORED / "forgeonce-plan.yaml").read_text()))
    assert fits("receipt", json.loads((STORED / "receipt.json").read_bytes()))
    assert fits("decision-record", json.loads((STORED / "decision-record.json").read_bytes()))
