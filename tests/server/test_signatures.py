import pytest
from harness.deliveries import SECRET, is_authentic, sign

KINDS = ("gitlab", "github", "gitea")


def test_the_vector_in_githubs_documentation():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    headers, secret = {"x-hub-signature-256": signature}, "It's a Secret to Everybody"
    assert is_authentic("github", secret, headers, b"Hello, World!", 0)
    assert not is_authentic("github", secret, headers, b"Hello, World?", 0)


def test_gitlabs_signing_token_with_the_standard_webhooks_vector():
    secret, body, sent = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}', 1614265330
    headers = {
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": str(sent),
        "webhook-signature": "v1,b2xkZXI= v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }
    assert is_authentic("gitlab", secret, headers, body, sent + 60)
    assert not is_authentic("gitlab", secret, headers, body + b" ", sent)
    assert not is_authentic("gitlab", secret, headers, body, sent + 3600)
    for name in headers:
        assert not is_authentic("gitlab", secret, {**headers, name: "1614265331"}, body, sent)
    for other in (SECRET, "whsec_", "whsec_a", "whsec_!!!!"):
        assert not is_authentic("gitlab", other, headers, body, sent)


@pytest.mark.parametrize("kind", KINDS)
def test_only_the_forges_own_scheme_counts(kind):
    for signer in KINDS:
        ((name, value),) = sign(signer, b"{}").items()
        assert is_authentic(kind, SECRET, {name.lower(): value}, b"{}", 0) == (signer == kind)
        for spoiled in ("", value[:-1], value + "0", "ÿ" * len(value)):
            assert not is_authentic(kind, SECRET, {name.lower(): spoiled}, b"{}", 0)
