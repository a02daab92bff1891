import asyncio

import pytest
from harness.gitlab import make_world

from forgeonce.errors import InputError
from forgeonce.forges.address import locate_request, site_at
from forgeonce.forges.records import Site


@pytest.mark.parametrize(
    ("url", "kind", "root", "repo"),
    [
        (
            "https://gitlab.com/a/b/c/-/merge_requests/7/diffs?x=1#note",
            "gitlab",
            "https://gitlab.com",
            "a/b/c",
        ),
        ("https://git.example/a/b/merge_requests/7", "gitlab", "https://git.example", "a/b"),
        ("https://github.com/a/b/pull/7/files", "github", "https://github.com", "a/b"),
        ("https://git.example:3000/tea/a/b/pulls/7/", "gitea", "https://git.example:3000/tea", "a/b"),
    ],
)
def test_a_pasted_url_tells_the_forge(url, kind, root, repo):
    assert asyncio.run(locate_request(url)) == (Site(kind, root), repo, 7)


@pytest.mark.parametrize("url", ["https://github.com/a/b", "https://github.com/a/../pull/7", "7"])
def test_other_urls_are_refused(url):
    with pytest.raises(InputError):
        asyncio.run(locate_request(url))


@pytest.mark.parametrize("prefix", ["", "/tools/gitlab"])
def test_a_sub_path_is_told_from_a_subgroup_without_the_token(tmp_path, prefix):
    with make_world(tmp_path, prefix) as world:
        found = asyncio.run(locate_request(f"{world.site.url}/acme/team/shop/-/merge_requests/7"))
        assert found == (world.site, "acme/team/shop", 7)
        assert not any({"authorization", "private-token"} & r.headers.keys() for r in world.front.log)


@pytest.mark.parametrize(
    ("address", "kind", "site"),
    [
        ("https://api.acme.ghe.com", "github", Site("github", "https://acme.ghe.com")),
        ("https://API.Acme.ghe.com:443/graphql", None, Site("github", "https://acme.ghe.com")),
        ("https://acme.ghe.com/", None, Site("github", "https://acme.ghe.com")),
        ("https://api.ghe.com", None, Site("github", "https://api.ghe.com")),
        (" https://api.github.com/\n", None, Site("github", "https://github.com")),
        ("https://www.github.com", "github", Site("github", "https://github.com")),
        ("https://api.example.com/api/v3", "github", Site("github", "https://api.example.com")),
        ("https://git.example.com/api/graphql", "github", Site("github", "https://git.example.com")),
        ("https://GitLab.com/api/v4/", None, Site("gitlab", "https://gitlab.com")),
        ("http://example.com:3000/Tea/api/v1?x#y", "gitea", Site("gitea", "http://example.com:3000/Tea")),
    ],
)
def test_every_spelling_of_an_address_gives_the_site(address, kind, site):
    assert site_at(address, kind) == site_at(site.url, site.kind) == site
