"""Webhook deliveries as each forge signs them, cut down to the fields that say where to look."""

import hashlib
import hmac
import json

from forgeonce.forges.registry import spec_of
from forgeonce.forges.webhooks import webhooks_of

SECRET = "webhook-secret-for-tests"


def is_authentic(kind, secret, headers, body, now):
    return webhooks_of(spec_of(kind)).is_authentic(secret.encode(), headers, body, now)


def decode_event(kind, headers, body):
    return webhooks_of(spec_of(kind)).decode_event(headers, body)


def sign(kind, body, secret=SECRET):
    digest = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {
        "gitlab": {"X-Gitlab-Token": secret},
        "github": {"X-Hub-Signature-256": f"sha256={digest}"},
        "gitea": {"X-Gitea-Signature": digest},
    }[kind]


def delivery(
    site, repo, *, number=None, head=None, branch=None, passed=None, check="ci", sender=999, secret=SECRET
):
    """Headers and body for a push to merge request `number`, a push to `branch`, or a check that `passed`."""
    url = f"{site.url}/{repo}"
    if site.kind == "gitlab":
        payload = {"project": {"path_with_namespace": repo, "web_url": url}}
        if branch:
            payload |= {"object_kind": "push", "ref": f"refs/heads/{branch}", "user_id": sender}
        else:
            kind = "pipeline" if passed else "merge_request"
            changed = {"iid": number, "action": "update", "last_commit": {"id": head}}
            attributes = {"iid": 77, "status": "success", "sha": passed} if passed else changed
            payload |= {"object_kind": kind, "user": {"id": sender}, "object_attributes": attributes}
        headers = {}
    else:
        payload = {"repository": {"full_name": repo, "html_url": url}, "sender": {"id": sender}}
        if branch:
            name, payload["ref"] = "push", f"refs/heads/{branch}"
        elif passed:
            name, payload = "status", {**payload, "state": "success", "sha": passed, "context": check}
        else:
            name, payload["action"] = "pull_request", "synchronize" + "d" * (site.kind == "gitea")
            payload["pull_request"] = {"number": number, "head": {"sha": head}}
        headers = {f"X-{site.kind}-Event": name}
    body = json.dumps(payload).encode()
    return {"Content-Type": "application/json", **headers, **sign(site.kind, body, secret)}, body
