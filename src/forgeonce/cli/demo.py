"""`forgeonce demo`: the real engine on a forge in memory."""

import asyncio
from collections.abc import Callable

import click

from forgeonce.errors import UnverifiedError
from forgeonce.forges.memory import NUMBER, REPO, Fate, MemoryForge
from forgeonce.model import Finding, Report
from forgeonce.review.context import Context
from forgeonce.review.run import reconcile
from forgeonce.review.settings import Settings
from forgeonce.transport.outcomes import Outcome

_PATH = "shop/cart.py"
_RULES = {
    "import os": ("F401", "`os` imported but unused"),
    "eval(": ("S307", "Use of possibly insecure function"),
    "== None": ("E711", "Comparison to `None` should be `cond is None`"),
    "except:": ("E722", "Do not use bare `except`"),
    "print(": ("T201", "`print` found"),
}
_FIRST = "import os\n\ndef total(cart):\n    return eval(cart.formula)\n"
_MORE = "\ndef ship(cart):\n    if cart == None:\n        return\n    try:\n        cart.send()\n"
_MORE += "    except:\n        print('lost')\n"


class _Killed(BaseException):
    pass


@click.command("demo")
def command() -> int:
    """Show a first run, a crash, the rerun that fills the gap, a fix, and a rerun with zero writes."""
    forge = MemoryForge({"README.md": "# Shop\n"})

    def die_on_second_write(effect: Callable[[], None]) -> Outcome:
        if forge.writes >= 2:
            raise _Killed
        effect()
        return Outcome.APPLIED

    def bad_gateway(effect: Callable[[], None]) -> Outcome:
        effect()
        return Outcome.UNKNOWN

    rerun = "The rerun fills the gap. Each write gets a 502, so it reads, and resends nothing."
    fixed = (_FIRST + _MORE).replace("import os\n\n", "").replace("== None", "is None")
    _act(forge, "A merge request opens with two findings.", _FIRST)
    _act(forge, "A push adds three more. The job is killed midway.", _FIRST + _MORE, die_on_second_write)
    _act(forge, rerun, fate=bad_gateway)
    _act(forge, "A push fixes two findings and moves the others up.", fixed)
    _act(forge, "A rerun with nothing changed.")
    return 0


def _act(forge: MemoryForge, story: str, push: str | None = None, fate: Fate | None = None) -> None:
    click.secho(story, bold=True)
    if push:
        forge.push({_PATH: push})
    forge.writes, forge.fate = 0, fate
    try:
        asyncio.run(_review(forge))
        ending = "verified"
    except (_Killed, UnverifiedError) as error:
        ending = "killed" if isinstance(error, _Killed) else "not verified"
    for comment in forge.comments.values():
        if comment.thread:
            state = click.style("closed", "green") if comment.resolved else click.style("open  ", "yellow")
            said = next(f"{rule} {text}" for rule, text in _RULES.values() if f"`{rule}`" in comment.body)
            click.echo(f"  thread {comment.id}  {state}  {said}")
    click.echo(f"  {forge.writes} writes, {ending}\n")


async def _review(forge: MemoryForge) -> None:
    source = (await forge.file(REPO, forge.head, _PATH) or b"").decode()
    findings = tuple(
        Finding("lint", rule, _PATH, number, "warning", message)
        for number, line in enumerate(source.split("\n"), 1)
        for sign, (rule, message) in _RULES.items()
        if sign in line
    )
    context = Context(reports=[Report("lint", findings)])
    await reconcile(forge, REPO, NUMBER, Settings(sha=forge.head), context)
