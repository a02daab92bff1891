import pytest

from forgeonce.errors import InputError
from forgeonce.forges.tokens import forge_token, without_credentials
from forgeonce.secrets import masker


def test_a_forge_gets_only_its_own_token():
    env = {"GITHUB_TOKEN": "hub", "REVIEWDOG_GITEA_API_TOKEN": "tea\n"}
    assert (forge_token("github", env), forge_token("gitea", env)) == ("hub", "tea")
    assert forge_token("github", {**env, "FORGEONCE_TOKEN": "ours"}) == "ours"
    with pytest.raises(InputError, match="GITLAB_TOKEN"):
        forge_token("gitlab", env)


def test_a_token_that_would_break_a_header_is_refused_unseen():
    with pytest.raises(InputError) as raised:
        forge_token("gitlab", {"GITLAB_TOKEN": "secret\r\nHost: x"})
    assert "secret" not in raised.value.detail


def test_children_get_no_copy_of_the_token():
    env = {"GITLAB_TOKEN": "glpat-12345678", "ALIAS": "Bearer glpat-12345678", "PATH": "/bin"}
    assert without_credentials(env) == {"PATH": "/bin"}


@pytest.mark.parametrize(
    "name",
    ["API_KEY_PROD", "DB_PASS_2", "MYSQL_PWD", "DOCKER_AUTH_CONFIG", "SLACK_WEBHOOK_URL", "SECRET_URL"],
)
def test_names_that_look_secret(name):
    assert (
        masker({name: "0123456789", "PWD": "/builds/shop"})("0123456789 /builds/shop")
        == "[masked] /builds/shop"
    )


def test_only_secrets_are_masked():
    env = {
        "AWS_SECRET_ACCESS_KEY": "wJalrXUtnFEMI",
        "DATABASE_URL": "postgres://app:hunter2hunter2@db/app",
        "DEPLOY_KEY": "first-line-of-it\nsecond-line-of-it",
        "TOKEN_FILE": "/run/secrets/token",
        "USE_TOKEN": "true",
    }
    text = "wJalrXUtnFEMI hunter2hunter2 second-line-of-it /run/secrets/token true"
    assert masker(env)(text) == "[masked] [masked] [masked] /run/secrets/token true"
