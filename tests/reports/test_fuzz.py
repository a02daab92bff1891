"""Damaged reports give findings that are fit to publish, or a refusal. FUZZ_ROUNDS makes the run longer."""

import os
import random
import re
from pathlib import Path

import msgspec
import pytest

from forgeonce.errors import InputError
from forgeonce.reports import paths
from forgeonce.review.render.suggestion import suggestion

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "40"))
SAMPLES = sorted((Path(__file__).parent / "samples").iterdir())
PIECES = [
    *(
        b"",
        b"0",
        b"-1",
        b"9" * 5000,
        b"null",
        b"[]",
        b"{}",
        b'""',
        b"\\ud800",
        b"\\u0000",
        b"%00",
        b"%ff",
        b"\xff",
    ),
    *(
        b"\0",
        b"\n",
        b"\r",
        b"\x1b[",
        b":",
        b"::",
        b"..",
        b"/",
        b"\\",
        b"file:",
        b"C:",
        b"&#0;",
        "²٣".encode(),
    ),
]
ITEMS = [*"fllcmtnprsEWCZPQDXG-+#.[]^*\\>", "\\(", "\\)", "\\{", "*[", "\\@="]


def check(report):
    msgspec.json.encode(report)
    for finding in report.findings:
        assert finding.message
        assert finding.line is None or finding.line >= 1
        assert finding.path is None or (finding.path and "\0" not in finding.path)
        suggestion(finding.edits, {1: "é", 2: ""}.get)


@pytest.fixture(autouse=True)
def no_git(monkeypatch):
    monkeypatch.setattr(paths, "find_checkout", lambda folder: None)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.name)
def test_damaged_samples(sample, read):
    chance = random.Random(sample.name)
    tokens = re.findall(rb"\w+|\W", sample.read_bytes())
    for _ in range(ROUNDS):
        damaged = list(tokens)
        for _ in range(chance.randint(1, 4)):
            damaged[chance.randrange(len(damaged))] = chance.choice(chance.choice([PIECES, tokens]))
        try:
            check(read(b"".join(damaged)))
        except InputError as refusal:
            refusal.detail.encode()


def test_random_patterns(read):
    chance = random.Random(0)
    for _ in range(ROUNDS * 10):
        patterns = [
            "".join(
                chance.choice(["%", "%", ":", ""]) + item
                for item in chance.choices(ITEMS, k=chance.randint(1, 4))
            )
            for _ in range(2)
        ]
        try:
            check(read("a.c:1: x\n  ^\n\n0\n", patterns=patterns))
        except InputError as refusal:
            refusal.detail.encode()
