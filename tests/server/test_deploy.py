"""The manual and the deployment files agree with the command."""

import json
import re
import shlex
from pathlib import Path
from typing import get_args

import pytest

from forgeonce.cli import main
from forgeonce.cli.serve import command
from forgeonce.server.metrics import DeliveryResult, Metrics, RunOutcome

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs/serve.md").read_text()


@pytest.fixture
def settings_of(monkeypatch):
    started = []
    monkeypatch.setattr("forgeonce.server.process.serve", lambda settings, _: started.append(settings))

    def settings_of(words):
        assert main(words[1:]) == 0
        return started.pop()

    return settings_of


def test_the_manuals_commands_are_valid_and_its_two_servers_share_no_repository(settings_of):
    lines = re.findall(r"^forgeonce serve .*", MANUAL.replace("\\\n", ""), re.M)
    first, *_, one, other = (settings_of(shlex.split(line)) for line in lines)
    assert (first.listen, first.merge) == (("127.0.0.1", 8080), True)
    for name in ("api", "Mail", "shop", "3d", ".github"):
        assert (f"acme/{name}" in one.repos) != (f"acme/{name}" in other.repos)


def test_the_unit_and_the_image_keep_their_state_where_it_lasts(settings_of):
    unit = (ROOT / "deploy/forgeonce.service").read_text().replace("\\\n", "")
    fields = dict(re.findall(r"^(\w+)=(.*)", unit, re.M))
    assert settings_of(shlex.split(fields["ExecStart"])).state == Path("/var/lib", fields["StateDirectory"])

    image = dict(re.findall(r"^([A-Z]+) (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.M))
    flags = shlex.split(re.search(r":8080 forgeonce (.*)", MANUAL)[1])
    settings = settings_of(json.loads(image["ENTRYPOINT"]) + flags)
    assert (settings.state, settings.listen[1]) == (Path(image["VOLUME"]), int(image["EXPOSE"]))


def test_the_manual_names_every_flag_result_outcome_and_metric():
    families = [family for family in Metrics().registry.collect() if family.name.startswith("forgeonce")]
    metrics = [family.name + "_total" * (family.type == "counter") for family in families]
    flags = [parameter.opts[0] for parameter in command.params]
    names = [*flags, *get_args(DeliveryResult), *get_args(RunOutcome), *metrics]
    assert [name for name in names if f"`{name}`" not in MANUAL] == []
