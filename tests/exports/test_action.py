"""The action's outputs, on a real runner."""

import json

import pytest
from harness.jobs import pull_event
from harness.runners import Machine, check_out

BASE = {"app.py": "import sys\n", "ruff.toml": 'lint.select = ["F401"]\n'}
HEAD = {"app.py": "import sys\nimport os\n"}
WORKFLOW = """
on: pull_request
jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: YOUR-ORG/forgeonce@main
        id: review
        with: {reports: lint.txt, fail-on: error, extras: ""}
      - if: always()
        env: {OUTPUTS: "${{ toJSON(steps.review.outputs) }}"}
        run: echo "$OUTPUTS" > "$STORE/outputs.json"
"""


@pytest.mark.parametrize("world", ["github"], indirect=True)
def test_the_action_has_outputs_even_if_the_gate_fails(world, tmp_path):
    report = "app.py:1:1: error: Old\napp.py:2:1: error: Unused\napp.py:2:8: warning: Short\n"
    pull, machine = world.open(BASE | {"lint.txt": report}, HEAD), Machine(tmp_path)
    check_out(world, pull, machine.checkout)
    done = machine.act(world, pull, WORKFLOW, "pull_request", pull_event(pull))
    assert (done.returncode, "The gate failed." in done.stdout) == (1, True), done.stdout
    counts = {"findings": "2", "errors": "1", "warnings": "1", "infos": "0", "posted": "2"}
    outputs = json.loads((tmp_path / "store/outputs.json").read_text())
    assert outputs == {"decision": "REVIEW", "merged": "false", "complete": "true", **counts}
