"""Policies and short cuts that the tests of policy and merging share."""

import json

from forgeonce.forges.records import PathChange
from forgeonce.policy.decide import decide
from forgeonce.policy.language.expression import RequestFacts
from forgeonce.policy.load import PolicyFiles
from forgeonce.policy.offline.local_evidence import local_evidence
from forgeonce.review.entry_point import publish_review
from forgeonce.transport.outcomes import Limits
from harness.simulator import git, git_commit

POLICY = ".forgeonce.yaml"
TOPICS = "topics/shop.yaml"
GROWTH = {
    "name": "partitions-only-grow",
    "paths": ["topics/**/*.yaml"],
    "pointers": ["/*/partitions"],
    "obligation": "safe",
    "require": "new >= old && new <= 64",
    "otherwise": "challenge",
    "message": "Partitions go from {old} to {new}.",
}


def rule(name="rule", **fields):
    """By default it covers every file and vouches for every change."""
    return {"name": name, "paths": ["**"], "obligation": "safe", "require": True, **fields}


def policy(*rules, obligations=("safe",), method="squash", **fields):
    merge = {"obligations": list(obligations), "method": method}
    return json.dumps({"version": 1, "rules": rules, "merge": merge, **fields}, indent=1)


def topic(partitions=12, days=7):
    return f"orders:\n  owner: shop\n  partitions: {partitions}\n  replicas: 3\n  retention_days: {days}\n"


def judged(text, old, new, *, shared=None, renames=(), regular=True, **facts):
    """The judgement on two sets of files, with no forge."""
    old, new = ({p: t.encode() if isinstance(t, str) else t for p, t in side.items()} for side in (old, new))
    moved = {path for pair in renames for path in pair}
    pairs = [(p if p in old else None, p if p in new else None) for p in (old | new) if p not in moved]
    files = [
        PathChange(old_path=before, new_path=after, regular=regular)
        for before, after in (*pairs, *renames)
        if before != after or old[before] != new[after]
    ]
    policies = PolicyFiles(text and text.encode(), shared and shared.encode()).compile()
    mr = RequestFacts("author", ["acme/shop"], "feature", "main", ["routine"])
    return decide(policies, local_evidence(policies, files, old, new, mr=mr, **facts))


def routine(world, text=None, head=None, **options):
    """A merge request that the growth policy approves, unless `text` or `head` say otherwise."""
    base = {POLICY: policy(GROWTH) if text is None else text, TOPICS: topic(), "README.md": "Topics\n"}
    return world.open(base, {TOPICS: topic(24), **(head or {})}, **options)


def review(world, pull, reports=(), **options):
    options = {"merge": True, "sha": pull.head if reports else None, **options}
    limits = Limits(backoff=0.01)
    return publish_review(
        reports, pr=pull.url, forge=world.site.kind, token=world.token(), limits=limits, **options
    )


def graft(world, pull, files, *parents):
    """A commit on no branch: the first parent's files, with these changes."""
    if world.site.kind != "gitea":
        history = pull.history if world.site.kind == "github" else pull.mr.history
        return history.commit("scratch", files, parents)
    folder = world.server.git_dir(pull.repo)
    tree = git_commit(folder, "scratch", files, parents[0]) + "^{tree}"
    return git(folder, "commit-tree", tree, "-m", "Graft", *(f"-p{sha}" for sha in parents))


def move_target(world, pull, sha):
    if world.site.kind == "gitea":
        git(world.server.git_dir(pull.repo), "update-ref", "refs/heads/main", sha)
    else:
        (pull.history if world.site.kind == "github" else pull.mr.history).branches["main"] = sha


def cut_diffs(world):
    """Make a simulator withhold every patch of more than a few lines."""
    world.max_patch_bytes, world.max_patch_lines = 20, 3


def actions(receipt):
    """The writes of approving and merging."""
    return [op.action for op in receipt.operations if op.action in ("approve", "merge", "withdraw")]


def is_merge(request):
    return request.is_write and request.path.endswith("/merge")


def is_approval(request):
    return request.is_write and (
        request.path.endswith("/approve") or str(request.json.get("event")).startswith("APPROVE")
    )
