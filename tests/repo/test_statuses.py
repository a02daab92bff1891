import itertools
import re
from pathlib import Path
from typing import get_args

from forgeonce.repo.publishing.lifecycle import FINAL, STAGES, UNKNOWN, Status, allowed

ROOT = Path(__file__).parents[2]
# A row is the status before, and the columns, in the same order, are the status after.
JUDGED = {
    "compiling": "+++++++++",
    "provisioning_repository": "-++++++++",
    "repository_unknown": "--+++++++",
    "publishing": "---++++++",
    "publication_unknown": "----+++++",
    "succeeded": "-----++++",
    "repository_conflict": "-----++++",
    "failed": "-----++++",
    "cancelled": "-----++++",
}


def test_all_81_pairs():
    assert list(STAGES) == list(get_args(Status)) == list(JUDGED)
    assert {a: "".join("-+"[allowed(a, b)] for b in STAGES) for a in STAGES} == JUDGED


def diagram():
    lines = ["flowchart LR"]
    for stage, statuses in itertools.groupby(STAGES, STAGES.get):
        lines.append(f'  subgraph s{stage} ["stage {stage}{", final" * (stage == FINAL)}"]')
        lines += [*(f"    {status}" for status in statuses), "  end"]
    lines += [f"  {sending} -- no answer --> {unknown}" for sending, unknown in UNKNOWN.items()]
    lines += [f"  s{a} --> s{b}" for a, b in itertools.combinations(range(FINAL + 1), 2)]
    return "\n".join(lines)


def test_the_docs_diagram_is_drawn_from_the_table():
    assert f"```mermaid\n{diagram()}\n```" in (ROOT / "docs/repositories.md").read_text(), diagram()


def test_the_docs_give_a_recovery_for_every_error_code():
    package = ROOT / "src/forgeonce"
    files = [*package.glob("repo/**/*.py"), package / "server/http/publications.py"]
    raising = r'(?:Error\(|Problem\(|_failed\(|_response\([0-9]+,|__init__\()\s*(?:record,\s*)?"([a-z_]+)",'
    codes = {code for file in files for code in re.findall(raising, file.read_text())}
    page = (ROOT / "docs/repositories.md").read_text()
    assert len(codes) > 20
    assert {code for code in codes if not re.search(rf"^\| [^|]*`{code}`", page, re.M)} == set()
