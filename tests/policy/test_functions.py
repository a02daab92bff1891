"""`bump`, `quantity` and the extensions, as a rule calls them."""

import pytest
from harness.policies import judged, policy, rule

from forgeonce.policy.language.functions import bump, quantity

A, B = ("@sha256:" + digit * 64 for digit in "ab")
BUMPS = {
    "major": [
        ("1.9.9", "2.0.0"), ("v4", "v5"), ("0.8.4", "0.9.0"), ("0.9", "1.0"), (20, 22), ("9", "10"),
        (f"node:20-slim{A}", f"node:22-slim{B}"),
    ],
    "minor": [
        ("1.9.0", "1.10.0"), ("v1.2.3", "v1.3.0"), ("26.6.0", "v26.7.0"),
        ("1.2-alpine3.20", "1.3-alpine3.20"),
        ("^4.9.2", "^4.10.0"), ("~> 5.0", "~> 5.1"), ("24.04", "24.10"), ("acme/a#8.0.0", "acme/a#8.1.0"),
        ("host:5000/python3.12:1.0", "host:5000/python3.12:1.1"),
        ("actions/cache@v4.1", "actions/cache@v4.2"),
        ("idna==3.9 ; python_version >= '3.8'", "idna==3.10 ; python_version >= '3.8'"),
    ],
    "patch": [
        ("0.8.4", "0.8.5"), ("0.0.3", "0.0.4"), ("4.0.19.2997", "4.0.19.3001"), (f"1.2.3{A}", f"1.2.4{B}"),
        (f"FROM go:1.23.1-alpine{A} AS build", f"FROM go:1.23.2-alpine{B} AS build"),
        ("\tgolang.org/x/text/v2 v2.3.0 // indirect", "\tgolang.org/x/text/v2 v2.3.1 // indirect"),
        ("v5.0.0 # lint: ignore", "v5.0.1 # lint: ignore"), ("v1.31.1+k3s1", "v1.31.2+k3s1"),
        ("toolchain go1.22.1", "toolchain go1.22.2"),
    ],
    "digest": [(f"1.2.3{A}", f"1.2.3{B}"), (f"nginx:latest{A}", f"nginx:latest{B}"), (f"a{A}", f"a{B}")],
    "downgrade": [("1.10.0", "1.9.9"), ("2.0.0", "1.99.0"), (f"a:1.2.3{A}", f"a:1.2.2{B}")],
    "other": [
        ("1.2.3", "1.2.3"), ("1.2.3", "v1.2.3"), ("1.01", "1.1"), ("1.2.3", "1.3"), ("1.2", "latest"),
        # Names.
        ("nginx:1.2.3", "evil:1.2.4"), ("python3.11:1", "python3.12:1"), ("app-1.2", "app-1.3"),
        (f"a:1{A}", f"b:1{B}"), ("10.0.0.1/a:1", "10.0.0.2/a:1"), ("10.0.0.1:80/a", "10.0.0.2:80/a"),
        ("1.2-eu.example/a:1", "1.3-eu.example/a:1"), ("https://a/v1.2/b", "https://a/v1.3/b"),
        ("https://u@1.2.3.4/b", "https://u@1.2.3.5/b"), ("a/b@" + "1a" * 20, "a/b@" + "2a" * 20),
        # Suffixes, operators and prereleases.
        ("1.2.3-alpine", "1.2.4-slim"), ("1.2.3-alpine", "1.2.4"), ("1.2-alpine3.19", "1.2-alpine3.20"),
        ("^1.2.3", ">=1.2.4"), ("!=1.2.3", "!=1.2.4"), ("1.2.3", "1.2.4-rc.1"), ("1.2.3-rc.1", "1.2.3-rc.2"),
        ("1.2.3-rc.1", "1.2.3"), ("1.2.3-beta", "1.2.4-beta"), ("1.2-SNAPSHOT", "1.3-SNAPSHOT"),
        ("1.2.3a1", "1.2.4a1"), ("1.2.3.dev1", "1.2.4.dev1"), (">=1.2, <2", ">=1.3, <3"),
        # Digests that come, go or are none.
        (f"1.2.3{A}", "1.2.4"), ("1.2.3", f"1.2.3{A}"), ("1.2@sha256:ab", "1.2@sha256:cd"),
        (f"1.2{A}", f"1.2{B}0"),
        (1.1, 1.2), (None, "1.2.3"), (False, True), (["1.2"], ["1.3"]), ("1.٢", "1.٣"), ("", "1"),
        ("1.2", "1." + "9" * 5000), ("go1.22.1", "go1.22.2"), ("toolchain go1.22.1", "toolchain 1.22.2"),
    ],
}  # fmt: skip


@pytest.mark.parametrize("expected", BUMPS)
def test_bump(expected):
    assert [(*pair, bump(*pair)) for pair in BUMPS[expected] if bump(*pair) != expected] == []


def test_quantity():
    sizes = {
        "512Mi": 2**29,
        "1.5Gi": 3 * 2**29,
        "250m": 0.25,
        "1k": 1000,
        "2E": 2e18,
        "2E3": 2000,
        "-.5": -0.5,
    }
    sizes |= {"100n": 1e-7, "1Ei": 2**60, 3: 3, 0.5: 0.5, 1e-7: 1e-7}
    assert {text: quantity(text) for text in sizes} == sizes
    for text in [
        "",
        "Mi",
        "1K",
        "1MB",
        "1mi",
        "1 Mi",
        "1e3Mi",
        "1Mi\n",
        "1e999",
        float("inf"),
        True,
        None,
        [1],
    ]:
        with pytest.raises(ValueError, match="is not a quantity"):
            quantity(text)


def outcome(require, old="1", new="2"):
    return judged(policy(rule(require=require)), {"a.yaml": f"a: {old}"}, {"a.yaml": f"a: {new}"})


@pytest.mark.parametrize(
    "require",
    [
        "bump('1.2.3', '1.3.0') == 'minor' && bump(old, new) == 'major' && bump(null, new) == 'other'",
        "quantity('1Gi') == 2.0 * quantity('512Mi') && quantity('1500m') <= 2 && quantity(new) == 2",
        "sets.contains([1, 2], [new]) && !sets.intersects([1], [new]) && sets.equivalent([2, 2], [new])",
        "[new, old].sort() == [1, 2] && [[1], [1]].flatten().distinct() == [1]",
        "math.abs(old - new) == 1 && math.greatest(old, new) == 2",
        "regex.extract('a-12', '-([0-9]+)').value() == '12' && regex.replace('ab', 'b', 'c') == 'ac'",
    ],
)
def test_a_rule_can_call_them(require):
    assert outcome(require).decision == "APPROVE"


def test_what_is_no_quantity_fails_the_rule_and_says_why():
    [finding] = outcome("!(quantity(new) > quantity('1Gi'))", new="2GB").findings
    assert "'2GB' is not a quantity" in finding.message
