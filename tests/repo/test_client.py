"""The client against a server that follows a script."""

import itertools
import json

import pytest
from harness.front import Front, Response

from forgeonce import repo
from forgeonce.cli import main
from forgeonce.errors import ForgeonceError
from forgeonce.repo.plan_file import read_plan
from forgeonce.repo.publishing.lifecycle import STAGES, allowed
from forgeonce.transport.outcomes import Limits

SHOP = {"id": "7", "path": "acme/shop", "url": "https://git.example.com/acme/shop"}


class Script:
    def __init__(self, folder):
        self.plan, self.answers = folder / "plan.yaml", []
        template = repo.GitTemplate("https://git.example.com/a/b.git", "a" * 40)
        repo.init(SHOP["url"], template, plan=self.plan, forge="gitea")
        self.front = Front(self._answer)

    def _answer(self, request):
        if request.path.endswith("/plan"):
            return Response(201, {})
        answer = self.answers.pop(0)
        return answer if isinstance(answer, Response) else Response(200, answer)

    def shown(self, status, repository=SHOP, **changes):
        file = read_plan(self.plan)
        parts = {
            "project": {"id": file.plan.project, "head": file.head, "repository": SHOP["url"]},
            "compilation": {"compiler": 1, "tree": "b" * 40, "commit": "c" * 40},
            "publication": {"id": "1", "status": status, "repository": repository, "commit": "c" * 40},
        }
        return {name: fields | changes.get(name, {}) for name, fields in parts.items()}

    def run(self, *answers, command=repo.publish, **options):
        self.answers, self.front.log = list(answers), []
        try:
            return command(
                self.plan, server=self.front.url, token="t", limits=Limits(backoff=0.001), **options
            )
        except ForgeonceError as error:
            return error

    @property
    def methods(self):
        return [request.method for request in self.front.log if "/publication" in request.path]


@pytest.fixture
def script(tmp_path):
    made = Script(tmp_path)
    with made.front:
        yield made


def problem(status, code):
    return Response(status, {"code": code, "detail": "Said the server."})


def test_it_sends_the_plan_then_one_conditional_put_then_polls(script):
    statuses = ["compiling", "repository_unknown", "publishing", "succeeded"]
    assert script.run(*map(script.shown, statuses)).publication.status == "succeeded"
    plan, put = script.front.log[:2]
    assert (plan.body, plan.headers["if-none-match"]) == (script.plan.read_bytes(), "*")
    assert put.headers["if-match"] == f'"{read_plan(script.plan).head}"'
    assert put.headers["authorization"] == "Bearer t"
    assert script.methods == ["PUT", "GET", "GET", "GET"]


@pytest.mark.parametrize("answer", [408, 500, 502, 503, 504, "drop", Response(201, b"<html>")], ids=str)
@pytest.mark.parametrize("then", ["found", "absent", "failing"])
def test_an_unclear_answer_gets_exactly_one_get(script, answer, then):
    script.front.inject(answer, "lost", lambda request: request.path.endswith("/publication"))
    reads = {"found": script.shown("succeeded"), "absent": problem(404, "no_publication")}
    result = script.run(reads.get(then, Response(502)))
    assert script.methods == ["PUT", "GET"]
    if then == "found":
        assert result.publication.status == "succeeded"
    else:
        assert (result.code, result.exit_code) == ("request_outcome_unknown", 75)


@pytest.mark.parametrize("status", [400, 401, 403, 404, 409, 412, 422, 428])
def test_another_4xx_fails_at_once(script, status):
    error = script.run(problem(status, "refused"))
    assert error.code == ("local_plan_changed" if status == 412 else "refused")
    assert error.exit_code in (2, 3) and script.methods == ["PUT"]


def test_the_one_get_does_not_adopt_another_heads_publication(script):
    older = script.shown("succeeded", project={"head": "sha256:" + "0" * 64})
    assert script.run(Response(502), older).code == "local_plan_changed"
    assert script.run(older, older).code == "local_plan_changed"


def test_a_status_outside_the_list_is_refused(script):
    error = script.run(script.shown("publishing"), script.shown("archived"))
    assert error.code == "bad_reply" and "archived" in error.detail
    assert script.run(script.shown("archived"), script.shown("archived")).code == "request_outcome_unknown"
    assert script.run(script.shown("publishing"), script.shown("succeeded", None)).code == "bad_reply"


def test_every_move_that_can_be_polled_is_judged_by_the_table(script):
    for before, after in itertools.product(list(STAGES)[:5], STAGES):
        result = script.run(*map(script.shown, (before, after, "succeeded")))
        assert isinstance(result, repo.PublicationChanged) != allowed(before, after), (before, after)


@pytest.mark.parametrize(
    "changes",
    [
        {"repository": {**SHOP, "id": "8"}},
        {"repository": None},
        {"project": {"head": "sha256:" + "0" * 64}},
        {"project": {"repository": "https://git.example.com/acme/other"}},
        {"compilation": {"compiler": 2}},
        {"compilation": {"tree": "d" * 40}},
        {"compilation": {"commit": "d" * 40}},
        {"publication": {"id": "2"}},
        {"publication": {"status": "provisioning_repository"}},
    ],
    ids=str,
)
def test_a_changed_publication_shows_both_projections(script, changes, monkeypatch, capsys):
    monkeypatch.setenv("FORGEONCE_API_TOKEN", "t")
    current, rejected = script.answers[:] = script.shown("publishing"), script.shown("publishing", **changes)
    assert main(["repo", "publish", "--plan", str(script.plan), "--server", script.front.url, "--json"]) == 3
    printed = json.loads(capsys.readouterr().out)
    assert printed["error"] == "publication_changed"
    for name, sent in (("current", current), ("rejected", rejected)):
        assert printed[name] == sent | {"publication": sent["publication"] | {"problem": None}}


def test_polling_has_a_deadline(script):
    error = script.run(*[script.shown("publishing")] * 500, timeout=0.05)
    assert (error.code, error.exit_code) == ("publication_timeout", 75)


def test_changed_local_bytes_send_nothing(script):
    script.run(script.shown("succeeded"))
    script.plan.write_bytes(script.plan.read_bytes() + b"\n")
    assert (script.run().code, script.front.log) == ("local_plan_changed", [])


def test_a_cancel_that_is_not_seen_is_unknown(script):
    error = script.run(Response(502), script.shown("publishing"), command=repo.cancel)
    assert (error.code, script.methods) == ("request_outcome_unknown", ["POST", "GET"])
