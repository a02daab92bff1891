"""What a sweep reads on GitHub costs no primary quota while nothing changes, and is never stale."""

import pytest


def sweep(github):
    """By repository, the open heads and the tip. And the quota that reading them took."""
    github.quota_used.clear()
    forge = github.forge
    seen = {
        repo: ([request.head for request in forge.open_requests(repo)], forge.branch(repo, "main"))
        for repo in forge.repositories()
    }
    return seen, github.quota_used.total()


def open_pull(github, beside=None):
    return github.open({"a": "1\n"}, {"a": "2\n"}, beside=beside)


@pytest.mark.parametrize("kind", ["classic", "installation"])
def test_a_sweep_pays_only_for_what_has_changed(github, kind):
    github.token_kind = kind
    one, other = open_pull(github), open_pull(github)
    first, _ = sweep(github)
    assert sweep(github) == (first, 0)
    head, tip = one.push({"a": "3\n"}), other.push_target({"b": "1\n"})
    assert sweep(github) == ({one.repo: ([head], one.tip), other.repo: ([other.head], tip)}, 2)


def test_a_shared_policy_is_read_again_for_nothing(github):
    pull = open_pull(github)

    def read():
        github.quota_used.clear()
        content = github.forge.file(pull.repo, github.forge.commit(pull.repo, "main"), "a")
        return content, github.quota_used.total()

    assert [read(), read()] == [(b"1\n", 2), (b"1\n", 0)]
    pull.push_target({"a": "3\n"})
    assert read() == (b"3\n", 2)


def test_a_new_token_pays_for_one_sweep(github):
    open_pull(github)
    first, _ = sweep(github)
    github.add_token("ghs_renewed")
    github.sent_token = "ghs_renewed"
    assert [sweep(github), sweep(github)] == [(first, 3), (first, 0)]


def test_a_full_page_that_is_unchanged_may_have_gained_a_successor(github):
    first = open_pull(github)
    for _ in range(99):
        open_pull(github, first)
    sweep(github)
    assert sweep(github)[1] == 0
    newest = open_pull(github, first)
    heads, _ = sweep(github)[0][first.repo]
    assert (len(heads), heads[-1]) == (101, newest.head)
