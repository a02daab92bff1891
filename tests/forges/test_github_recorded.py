"""The adapter's records against what the real GitHub has sent, as other projects recorded it.

The simulator shares our assumptions about which fields are there and which may be null. These do not.
"""

import json
import re

import msgspec
import pytest
from harness import npm
from harness.github.recordings import recordings
from msgspec.structs import replace

from forgeonce.diff import parse_hunks
from forgeonce.forges.github import contents, forge, records
from forgeonce.forges.github.conversations import listing
from forgeonce.forges.github.hosting import creating as hosting
from forgeonce.forges.github.merging import check_results as results
from forgeonce.forges.github.merging import merges as merging
from forgeonce.forges.github.replies import problems, throttle, wrapped
from forgeonce.transport.outcomes import Reply

REPO = r"/(?:repos/[^/]+/[^/]+|repositories/\d+)"
PULL = REPO + r"/pulls/\d+"
SHAPES = {
    "GET /users/[^/]+": records.Account,
    "GET /user/repos": list[records.Repo],
    "GET /installation/repositories": wrapped(list[records.Repo], "repositories"),
    "POST /(user|orgs/[^/]+)/repos": records.Repo,
    f"GET {REPO}": records.Repo,
    f"GET {REPO}/pulls": list[records.ListedPull],
    f"GET {PULL}": records.Pull,
    f"GET {PULL}/files": list[records.ChangedFile],
    f"GET {PULL}/reviews": list[merging._Review],
    f"PUT {PULL}/merge": records.Sha,
    rf"(POST|PUT) {PULL}/(comments|reviews|reviews/\d+/dismissals)": records.Created,
    rf"POST {REPO}/(issues/\d+/comments|statuses/\w+)": records.Created,
    rf"PATCH {REPO}/(issues|pulls)/comments/\d+": records.Created,
    rf"GET {REPO}/(issues/\d+|pulls/\d+(/reviews/\d+)?)/comments": list[listing._RestComment],
    f"GET {REPO}/commits/[^/]+": records.Sha,
    f"GET {REPO}/compare/.+": records.Compared,
    f"GET {REPO}/(contents/.+|git/blobs/.+)": forge._Content,
    f"GET {REPO}/git/ref/heads/.+": records.Ref,
    f"GET {REPO}/git/commits/.+": hosting._Commit,
    f"GET {REPO}/git/trees/.+": contents._Tree,
    f"GET {REPO}/(commits/[^/]+/statuses|statuses/.+)": list[results.CommitStatus],
    f"GET {REPO}/commits/[^/]+/check-runs": wrapped(list[results.CheckRun], "check_runs"),
    f"GET {REPO}/commits/[^/]+/check-suites": wrapped(list[results.Suite], "check_suites"),
    f"GET {REPO}/actions/runs": wrapped(list[results.Run], "workflow_runs"),
    rf"GET {REPO}/actions/runs/\d+": results.Run,
    rf"GET {REPO}/actions/runs/\d+/jobs": wrapped(list[results.Job], "jobs"),
}
# Fields that GitHub's description requires today, and the last year of a recording that is too old for each.
ADDED_SINCE = {"full_name": 2012, "truncated": 2013, "context": 2013, "labels": 2017}
NOT_AS_SENT = (
    "Exceptions.testJSONParseError",  # Spoilt on purpose.
    "PullRequest1682.",  # Cut down to ids.
)
HOOK_PARTS = {
    "repository": records.Repo,
    "sender": records.Account,
    "pull_request": records.ListedPull,
    "review": merging._Review,
    "check_run": results.CheckRun,
    "check_suite": results.Suite,
    "workflow_run": results.Run,
    "workflow_job": results.Job,
}


def answers(pattern):
    found = [
        recording
        for recording in recordings()
        if recording.status in (200, 201)
        and recording.body
        and not recording.source.startswith(NOT_AS_SENT)
        and re.fullmatch(pattern, f"{recording.method} {recording.path}")
        # A folder is an array only in the default media type, which the adapter does not ask for.
        and not ("/contents/" in recording.path and recording.body.startswith(b"["))
    ]
    assert found
    return found


@pytest.mark.parametrize("pattern", SHAPES)
def test_recorded_replies_decode(pattern):
    misfits = []
    for recording in answers(pattern):
        try:
            msgspec.json.decode(recording.body, type=SHAPES[pattern])
        except msgspec.MsgspecError as error:
            missing = re.search(r"missing required field `(\w+)`", str(error))
            if not missing or recording.year > ADDED_SINCE.get(missing[1], -1):
                misfits.append(f"{recording.source}: {error}")
    assert misfits == []


def test_recorded_patches_have_as_many_changes_as_github_counts():
    files = [
        file
        for recording in answers(f"GET ({PULL}/files|{REPO}/(compare|commits)/[^/]+)")
        for body in [json.loads(recording.body)]
        for file in msgspec.convert(
            body if isinstance(body, list) else body.get("files", []), list[records.ChangedFile]
        )
        if file.patch
    ]
    assert files
    for file in files:
        lines = [line for hunk in parse_hunks(file.patch) for line in hunk.lines]
        assert sum(line[0] in "+-" for line in lines) == file.changes, file.filename


def test_recorded_refusals_are_read_and_only_rate_limits_are_waited_out():
    waited = set()
    for recording in recordings():
        if recording.status in (403, 409, 422):
            reply = Reply(recording.status, recording.headers, recording.body, f"{recording.method} /")
            assert problems(reply), recording.source
            if throttle(reply):
                waited.add(problems(reply)[0].message[:23])
    assert waited == {"API Rate Limit Exceeded", "You have triggered an a"}


def test_a_recorded_job_s_page_names_its_run():
    actions = results.App(15368, "github-actions")
    jobs = [job for r in answers(rf"GET {REPO}/actions/runs/\d+/jobs") for job in json.loads(r.body)["jobs"]]
    assert jobs
    for job in jobs:
        assert replace(msgspec.convert(job, results.CheckRun), app=actions).run == job["run_id"]


@pytest.mark.parametrize("edition", ["api.github.com", "ghes-35"])
def test_the_objects_in_published_webhook_examples_decode(edition):
    index = npm.package("@octokit/webhooks-examples", "7.6.1") / edition / "index.json"
    decoded = set()
    for hook in json.loads(index.read_bytes()):
        for example in hook["examples"]:
            for key in HOOK_PARTS.keys() & {key for key, value in example.items() if value}:
                whole = key == hook["name"] == "pull_request"
                msgspec.convert(example[key], records.Pull if whole else HOOK_PARTS[key])
                decoded.add(key)
    assert decoded == HOOK_PARTS.keys()
