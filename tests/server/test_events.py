"""Decoding: on GitHub's published examples, on deliveries from the real Gitea, and on GitLab's shapes."""

import json
import time
from collections import Counter
from urllib.parse import urlencode

import pytest
from harness import npm
from harness.deliveries import SECRET, decode_event, is_authentic
from harness.front import Front, Response
from harness.served import counts, eventually, open_pull
from harness.world import AUTHOR, REVIEWER
from hypothesis import given
from hypothesis import strategies as st

from forgeonce.errors import InputError
from forgeonce.forges.webhooks import Event

STARTS_A_RUN = {
    "pull_request": "opened reopened synchronize labeled unlabeled ready_for_review converted_to_draft "
    "review_requested review_request_removed",
    "pull_request_review": "submitted dismissed",
    "pull_request_review_thread": "resolved unresolved",
    "pull_request_review_comment": "edited deleted",
}


@pytest.mark.parametrize("edition", ["api.github.com", "ghes-35"])
def test_every_published_github_example(edition):
    index = npm.package("@octokit/webhooks-examples", "7.6.1") / edition / "index.json"
    found = Counter()
    for hook in json.loads(index.read_bytes()):
        name = hook["name"]
        for example in hook["examples"]:
            text, headers = json.dumps(example, ensure_ascii=False), {"x-github-event": name}
            event = decode_event("github", headers, text.encode())
            assert decode_event("github", headers, urlencode({"payload": text}).encode()) == event
            action, sender = example.get("action"), str(example.get("sender", {}).get("id"))
            if action in STARTS_A_RUN.get(name, "").split():
                wanted = {"sender": sender, "number": example["pull_request"]["number"]}
            elif name == "push" and example["ref"].startswith("refs/heads/"):
                wanted = {"sender": sender, "branch": example["ref"].split("/", 2)[2]}
            elif name == "status" and example["state"] != "pending":
                wanted = {"sender": None, "commit": example["sha"], "check": example["context"]}
            elif name in ("check_suite", "check_run") and action == "completed":
                wanted = {"sender": None, "commit": example[name]["head_sha"]}
            else:
                assert event is None, (name, action)
                continue
            repository = example["repository"]
            assert event == Event(repository["full_name"], repository["html_url"], **wanted)
            found[name] += 1
    assert found.keys() >= {"pull_request", "pull_request_review", "status", "check_suite"}
    assert edition != "api.github.com" or found.keys() >= {"push", "pull_request_review_thread"}


@pytest.mark.parametrize("world", ["gitea"], indirect=True)
def test_deliveries_from_the_real_gitea(world):
    pull = open_pull(world)
    comment = pull.comment(REVIEWER, "Words")
    with Front(lambda _: Response(202)) as receiver:
        config = {"url": receiver.url, "content_type": "json", "secret": SECRET}
        wanted = {"type": "gitea", "active": True, "events": ["pull_request", "push", "status"]}
        world.api("POST", f"repos/{pull.repo}/hooks", {**wanted, "config": config})

        def expect(name, action, user, **where):
            def matching():
                sent = [r for r in receiver.log if r.headers["x-gitea-event"] == name]
                return [r for r in sent if r.json.get("action") == action]

            request = eventually(matching)[0]
            assert is_authentic("gitea", SECRET, request.headers, request.body, time.time())
            assert not is_authentic("gitea", SECRET, request.headers, request.body + b" ", time.time())
            event = decode_event("gitea", request.headers, request.body)
            sender = user and str(world.server.ids[user])
            assert event == Event(pull.repo, event.url, sender, **where)
            assert event.url.startswith("http://127.0.0.1:")

        pull.push(counts(3, 3))
        pull.approve(REVIEWER)
        pull.edit(REVIEWER, comment, "Other words")
        world.api("POST", f"repos/{pull.repo}/statuses/{pull.head}", {"state": "success", "context": "ci"})
        expect("push", None, AUTHOR, branch="feature")
        expect("pull_request", "synchronized", AUTHOR, number=pull.number)
        expect("pull_request_approved", "reviewed", REVIEWER, number=pull.number)
        expect("issue_comment", "edited", REVIEWER, number=pull.number)
        expect("status", None, None, commit=pull.head, check="ci")

        label = world.api("POST", f"repos/{pull.repo}/labels", {"name": "risky", "color": "#ff0000"})
        world.api("POST", f"repos/{pull.repo}/issues/{pull.number}/labels", {"labels": [label["id"]]}, AUTHOR)
        pull.retarget("release")
        expect("pull_request", "label_updated", AUTHOR, number=pull.number)
        expect("pull_request", "edited", AUTHOR, number=pull.number)


PROJECT = {"path_with_namespace": "acme/tools/shop", "web_url": "https://git.example.com/acme/tools/shop"}


def from_gitlab(kind, **fields):
    payload = {"object_kind": kind, "project": PROJECT, **fields}
    return decode_event("gitlab", {}, json.dumps(payload).encode())


@pytest.mark.parametrize("action", ["open", "reopen", "update", "approval", "approved", "unapproval", None])
def test_gitlab_merge_request_events(action):
    event = from_gitlab(
        "merge_request", user={"id": 4}, object_attributes={"id": 99, "iid": 7, "action": action}
    )
    assert event == Event(*PROJECT.values(), "4", number=7)


def test_other_gitlab_events():
    def note(action, **on):
        return from_gitlab("note", user={"id": 4}, object_attributes={"id": 1244, "action": action}, **on)

    def pipeline(status, request):
        return from_gitlab(
            "pipeline", object_attributes={"iid": 3, "status": status, "sha": "abc"}, merge_request=request
        )

    where = PROJECT.values()
    assert note("update", merge_request={"iid": 7}) == Event(*where, "4", number=7)
    assert from_gitlab("push", user_id=4, ref="refs/heads/a/b") == Event(*where, "4", branch="a/b")
    assert pipeline("success", None) == pipeline("failed", None) == Event(*where, None, commit="abc")
    assert pipeline("running", {"iid": 7}) == Event(*where, None, number=7, commit="abc")
    assert not any(
        [
            note("update", issue={"iid": 7}),
            note("create", merge_request={"iid": 7}),
            from_gitlab("merge_request", object_attributes={"iid": 7, "action": "merge"}),
            from_gitlab("issue", object_attributes={"iid": 7, "action": "update"}),
            from_gitlab("build", project=None, user="anything"),
        ]
    )


@pytest.mark.parametrize("kind", ["gitlab", "github", "gitea"])
@given(st.sampled_from([b"", b"payload=", b'{"object_kind":"push",', b'{"repository":']), st.binary())
def test_other_bytes_are_refused_or_ignored(kind, start, rest):
    try:
        assert decode_event(kind, {f"x-{kind}-event": "push"}, start + rest) is None
    except InputError as error:
        assert error.code == "bad_payload"
