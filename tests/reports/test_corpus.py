"""Real tools' reports with known answers. They are kept beside the project, and read if present."""

import json
from collections import Counter
from pathlib import Path

import pytest

from forgeonce.cli import main

CORPUS = Path(__file__).parents[3] / "shared" / "reports"
ANSWERS = {
    index.parent / name: answer
    for index in CORPUS.glob("**/expected.json")
    for name, answer in json.loads(index.read_text(encoding="utf-8")).items()
}

if ANSWERS:

    @pytest.mark.parametrize("path", ANSWERS, ids=lambda path: path.name)
    def test_a_report_gives_its_known_answer(path, capsys):
        status = main(["findings", str(path), "--root", "/builds/acme/shop", "--json"])
        printed, answer = json.loads(capsys.readouterr().out), ANSWERS[path]
        if answer == "refuse":
            assert (status, "error" in printed) == (2, True)
            return
        assert status == 0
        known = [key for key in ("path", "line", "rule") if any(entry[key] is not None for entry in answer)]

        def counted(entries):
            return Counter(tuple(entry[key] for key in known) for entry in entries)

        assert counted(printed) == counted(answer)


MISREAD = CORPUS.with_name("misread")

if MISREAD.is_dir():
    EXPECTED, OPTIONS = (
        json.loads((MISREAD / f"{name}.json").read_text()) for name in ("expected", "options")
    )

    @pytest.mark.parametrize("name", EXPECTED)
    def test_a_report_that_is_easy_to_misread(name, capsys):
        status = main(["findings", str(MISREAD / name), *OPTIONS.get(name, ()), "--json"])
        printed, answer = json.loads(capsys.readouterr().out), EXPECTED[name]
        if answer == "refuse":
            assert (status, "error" in printed) == (2, True)
            return
        assert status == 0
        for found, entry in zip(printed, answer, strict=True):
            stated = {key: value for key, value in entry.items() if value is not None}
            assert {key: found[key] for key in stated} == stated
