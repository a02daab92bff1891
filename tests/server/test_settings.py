import pytest

from forgeonce.errors import InputError
from forgeonce.forges.records import Site
from forgeonce.server.configuration import AllowList, listen_address, locate_site


@pytest.mark.parametrize(
    ("pattern", "allowed", "refused"),
    [
        ("acme/shop", ["ACME/Shop"], ["acme/shop2", "acme/shop/", "acme/shop\n", "acme//shop"]),
        (
            "acme/*",
            ["acme/.github"],
            ["acme/tools/shop", "acme2/shop", "acme/..", "acme/a%2Fb", "acme/\u212a"],
        ),
        ("acme/**", ["acme/shop", "acme/tools/shop"], ["acme", "acme/../rival/shop"]),
        ("acme/{shop,api}", ["acme/api"], ["acme/web"]),
        ("acme/[a-m]*", ["acme/Mail"], ["acme/shop", "acme/3d"]),
        ("acme/[!a-m]*", ["acme/shop", "acme/3d", "acme/.github"], ["acme/Mail"]),
    ],
)
def test_the_allow_list(pattern, allowed, refused):
    assert [repo for repo in allowed + refused if repo in AllowList([pattern])] == allowed


@pytest.mark.parametrize(
    "pattern",
    ["acme", "*", "!acme/old", "https://git.example.com/acme/shop", "acme/", "acme/a,acme/b", "acme/.."],
)
def test_a_pattern_that_could_never_match_is_refused(pattern):
    with pytest.raises(InputError, match="OWNER/NAME"):
        AllowList([pattern])


def test_either_flag_can_name_a_public_forge():
    def site(kind, url):
        return locate_site(kind, url, allow_http=False)

    assert site("github", None) == site(None, "https://github.com/") == Site("github", "https://github.com")
    assert site("github", "https://api.github.com") == Site("github", "https://github.com")
    assert site(None, "https://api.acme.ghe.com") == Site("github", "https://acme.ghe.com")
    assert site("gitlab", "https://example.com/git/api/v4/") == Site("gitlab", "https://example.com/git")
    for flags in [("gitea", None), (None, "https://git.example.com"), ("gitea", "http://git.example.com")]:
        with pytest.raises(InputError):
            site(*flags)


def test_listening_is_on_loopback_unless_a_host_is_named():
    assert listen_address("80") == listen_address(":80") == ("127.0.0.1", 80)
    assert listen_address("[::1]:80") == ("::1", 80)
