"""REST replies, with every field that GitHub's description requires."""

from harness.github.stores import object_id

EPOCH = "2027-01-01T00:00:00Z"
_USER_LINKS = (
    "avatar events followers following gists organizations received_events repos starred subscriptions"
)
_REPO_LINKS = """archive assignees blobs branches clone collaborators comments commits compare contents
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment
    issue_events issues keys labels languages merges milestones notifications pulls releases ssh stargazers
    statuses subscribers subscription svn tags teams trees"""
_REPO_COUNTS = """forks forks_count network_count open_issues open_issues_count size stargazers_count
    subscribers_count watchers watchers_count"""
_REPO_FLAGS = "archived disabled has_discussions has_downloads has_issues has_pages has_projects has_wiki"
_STATES = {"created_at": EPOCH, "updated_at": EPOCH, "author_association": "MEMBER"}


def _links(url, names):
    return {"url": url, **{f"{name}_url": f"{url}/{name}" for name in names.split()}}


def _hrefs(url, names):
    return {"_links": {name: {"href": url} for name in names.split()}}


def _ids(kind, number):
    return {"id": number, "node_id": f"{kind}_{number}"}


def _api(world, repo, rest=""):
    return f"{world.url}/api/v3/repos/{repo.path}{rest}"


def user(world, account):
    return {
        **_ids("U", account.id),
        **_links(f"{world.url}/api/v3/users/{account.slug}", _USER_LINKS),
        "login": account.login,
        "type": account.type,
        "html_url": f"{world.url}/{account.slug}",
        "gravatar_id": "",
        "site_admin": False,
    }


def profile(world, account):
    return {
        **user(world, account),
        **dict.fromkeys(("bio", "blog", "company", "email", "hireable", "location", "name")),
        **dict.fromkeys(("followers", "following", "public_gists", "public_repos"), 0),
        **dict.fromkeys(("created_at", "updated_at"), EPOCH),
    }


def team(world, number, slug):
    return {
        **_ids("T", number),
        **_links(f"{world.url}/api/v3/teams/{number}", "html members repositories"),
        **dict.fromkeys(("description", "parent")),
        "name": slug,
        "slug": slug,
        "permission": "pull",
        "type": "organization",
    }


def repository(world, repo):
    return {
        **_ids("R", repo.id),
        **_links(_api(world, repo), _REPO_LINKS),
        **dict.fromkeys(_REPO_COUNTS.split(), 0),
        **dict.fromkeys(_REPO_FLAGS.split(), False),
        **dict.fromkeys(("homepage", "language", "license", "mirror_url")),
        **dict.fromkeys(("created_at", "pushed_at", "updated_at"), EPOCH),
        "name": repo.name,
        "full_name": repo.path,
        "owner": user(world, repo.owner),
        "html_url": f"{world.url}/{repo.path}",
        "clone_url": f"{world.url}/{repo.path}.git",
        "description": repo.description,
        "private": repo.private,
        "fork": bool(getattr(repo.store, "prefix", "")),
        "default_branch": "main",
    }


def _side(world, repo, ref, sha):
    owner = repo.owner
    return {
        "label": f"{owner.login}:{ref}",
        "ref": ref,
        "sha": sha,
        "user": user(world, owner),
        "repo": repository(world, repo),
    }


def listed_pull(world, pull):
    url = _api(world, pull.target, f"/pulls/{pull.number}")
    head = _side(world, pull.source, pull.branch, pull.shown_head())
    label = {"url": url, "description": None, "color": "ededed", "default": False}
    label |= dict.fromkeys(("archived_at", "archived_by"))
    return {
        **_ids("PR", pull.target.id * 10_000 + pull.number),
        **_links(url, "comments commits diff issue patch review_comment review_comments statuses"),
        **_hrefs(url, "comments commits statuses html issue review_comments review_comment self"),
        **dict.fromkeys(("assignee", "auto_merge", "closed_at", "milestone")),
        **_STATES,
        "number": pull.number,
        "title": pull.title,
        "body": pull.description or None,
        "html_url": pull.url,
        "state": "closed" if pull.closed or pull.merged_head else "open",
        "locked": False,
        "draft": pull.draft,
        "user": user(world, pull.author),
        "labels": [{**_ids("LA", n), **label, "name": name} for n, name in enumerate(pull.labels, 1)],
        "head": {**head, "repo": None} if pull.fork_deleted else head,
        "base": _side(world, pull.target, pull.base, pull.base_snapshot),
        "merged_at": pull.updated if pull.merged_head else None,
        "merge_commit_sha": pull.merge_commit or pull.head[::-1],  # A test merge, until it is merged.
        "updated_at": pull.updated,
    }


def pull_request(world, pull):
    changes = pull.changes()
    unknown = pull.computing > 0 or bool(pull.merged_head)
    pull.computing -= 1
    return {
        **listed_pull(world, pull),
        **dict.fromkeys(("comments", "review_comments"), 0),
        "commits": 1,
        "additions": sum(change.patch.count("\n+") for change in changes),
        "deletions": sum(change.patch.count("\n-") for change in changes),
        "changed_files": len(changes),
        "merged": bool(pull.merged_head),
        "merged_by": None,
        "mergeable": None if unknown else not pull.conflicts,
        "mergeable_state": "unknown" if unknown else pull.obstacle() or "clean",
        "maintainer_can_modify": False,
    }


def changed_file(world, repo, change, head, counted=True):
    patch = change.patch if counted else ""
    added, removed = patch.count("\n+"), patch.count("\n-")
    status = "added" if not change.old else "removed" if not change.new else "modified"
    file = {
        **dict.fromkeys(("blob_url", "raw_url", "contents_url"), _api(world, repo, f"/contents?ref={head}")),
        "sha": object_id(change.new or change.old),
        "filename": change.new_path or change.old_path,
        "status": status,
        "additions": added,
        "deletions": removed,
        "changes": added + removed,
    }
    if status == "modified" and change.old_path != change.new_path:
        file |= {"status": "renamed", "previous_filename": change.old_path}
    if patch and patch.count("\n") <= world.max_patch_lines:
        file["patch"] = patch.removesuffix("\n")
    return file


def comment(world, pull, made):
    url = _api(world, pull.target, f"/{'pulls' if made.review else 'issues'}/comments/{made.id}")
    common = {**_STATES, "body": made.body, "user": user(world, made.author), "html_url": pull.url}
    if not made.review:
        return {**_ids("IC", made.id), **_links(url, "issue"), **common}
    return {
        **_ids("PRRC", made.id),
        **_links(url, "pull_request"),
        **_hrefs(url, "self html pull_request"),
        **common,
        **({"in_reply_to_id": made.root.id} if made.root else {}),
        **({"original_line": made.line} if made.line else {}),
        **({"line": line} if (line := pull.present_line(made)) else {}),
        "pull_request_review_id": made.review.id,
        "path": made.path,
        "subject_type": "line" if made.line else "file",
        "diff_hunk": "",
        "position": made.line or 1,
        "original_position": made.line or 1,
        "commit_id": pull.head,
        "original_commit_id": made.review.commit,
    }


def review(world, pull, made):
    return {
        **_ids("PRR", made.id),
        **_hrefs(pull.url, "html pull_request"),
        **({"submitted_at": made.submitted} if made.submitted else {}),
        "user": user(world, made.author),
        "body": made.body,
        "state": made.state,
        "commit_id": made.commit,
        "html_url": pull.url,
        "pull_request_url": _api(world, pull.target, f"/pulls/{pull.number}"),
        "author_association": "MEMBER",
    }


def git_commit(world, repo, sha):
    url = _api(world, repo, f"/git/commits/{sha}")
    person = {"name": "test", "email": "test@example.com", "date": EPOCH}
    unsigned = {
        "verified": False,
        "reason": "unsigned",
        "signature": None,
        "payload": None,
        "verified_at": None,
    }
    return {
        **_links(url, "html"),
        "sha": sha,
        "node_id": f"C_{sha}",
        "author": person,
        "committer": person,
        "message": repo.store.message(sha),
        "tree": {"sha": sha, "url": url},
        "parents": [{"sha": each, "url": url, "html_url": url} for each in repo.store.parents(sha)],
        "verification": unsigned,
    }


def commit(world, repo, sha):
    return {
        **_links(_api(world, repo, f"/commits/{sha}"), "html comments"),
        "sha": sha,
        "node_id": f"C_{sha}",
        "commit": {**git_commit(world, repo, sha), "comment_count": 0},
        "author": None,
        "committer": None,
        "parents": [{"sha": parent, "url": world.url} for parent in repo.store.parents(sha)],
    }


def content(world, repo, path, kind, sha, size):
    url = _api(world, repo, f"/git/blobs/{sha}")
    return {
        **_links(url, "git html download"),
        "_links": {"git": url, "html": url, "self": url},
        "name": path.rpartition("/")[2],
        "path": path,
        "type": kind,
        "sha": sha,
        "size": size,
    }
