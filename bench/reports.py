"""Time and peak memory of `forgeonce findings --json` on large reports, start-up included."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import FORGEONCE, measure, row, table

ROOT = "/builds/acme/app"


def sarif(count: int) -> Iterator[str]:
    """Shaped like Ruff's: absolute URIs, and a fix on every third result."""
    rules = [{"id": f"R{n:03}", "helpUri": f"https://example.com/rules/{n}"} for n in range(200)]
    tool = {"driver": {"name": "lint", "rules": rules}}
    yield f'{{"version":"2.1.0","runs":[{{"tool":{json.dumps(tool)},"results":['
    for n in range(count):
        file = {"uri": f"file://{ROOT}/src/package{n % 50}/module{n % 2000}.py"}
        region = {"startLine": n % 900 + 1, "startColumn": 5, "endLine": n % 900 + 1, "endColumn": 20}
        result = {
            "ruleId": f"R{n % 200:03}",
            "level": "warning",
            "message": {"text": f"Local variable `total_{n}` is assigned to but never used"},
            "locations": [{"physicalLocation": {"artifactLocation": file, "region": region}}],
            "partialFingerprints": {"primaryLocationLineHash": f"{n:032x}"},
        }
        if n % 3 == 0:
            replacement = {"deletedRegion": region, "insertedContent": {"text": "_"}}
            result["fixes"] = [
                {"artifactChanges": [{"artifactLocation": file, "replacements": [replacement]}]}
            ]
        yield ("," if n else "") + json.dumps(result)
    yield "]}]}"


def text(count: int) -> Iterator[str]:
    for n in range(count):
        place = f"src/package{n % 50}/module{n % 2000}.py:{n % 900 + 1}:5"
        yield f'{place}: error: Name "total_{n}" is not defined  [name-defined]\n'


def main() -> None:
    table("Report", "Size", "Findings", "Time", "Memory")
    with tempfile.TemporaryDirectory() as folder:
        for write, count in ((sarif, 20_000), (sarif, 200_000), (text, 10_000), (text, 100_000)):
            report = Path(folder, write.__name__)
            with report.open("w") as file:
                file.writelines(write(count))
            command = [*FORGEONCE, "findings", report, "--root", ROOT, "--json"]
            best = min(measure(command) for _ in range(3))
            assert best.output.count('"message"') == count
            size = f"{report.stat().st_size / 1e6:.1f} MB"
            row(report.name, size, f"{count:,}", f"{best.seconds:.2f} s", f"{best.megabytes:.0f} MB")


if __name__ == "__main__":
    main()
