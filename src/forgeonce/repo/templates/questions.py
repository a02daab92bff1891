"""Finds out, for `init`, which values a template wants, and asks for them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.extras import require_extra
from forgeonce.repo.plan import SECRET_VARIABLE, Plan
from forgeonce.repo.templates import foreign, generating, secret_values, template_files
from forgeonce.repo.templates.generating import Checked
from forgeonce.repo.templates.rendering import Renderer
from forgeonce.repo.templates.template_files import Template
from forgeonce.repo.templates.tools.exchange import Wanted

log = logging.getLogger("forgeonce")
Ask = Callable[[Wanted], object]
"""Gives the value or, for a secret, the name of the environment variable that holds it."""


def is_another_tools(folder: Path) -> bool:
    with suppress(InputError, OSError):
        folders = {path for path in folder.iterdir() if path.is_dir()}
        return foreign.manifest_among(list(template_files.walk(folder, left_out=folders))) is not None
    return False


def completed(template: Template, plan: Plan, name: str, ask: Ask | None, *, trusted: bool) -> Plan:
    """The plan, with the `values` and `secret_env` that the template lacks. `name` is the repository's.

    The plain form always gets that name. Another tool's template gets it if it has no default of its own.
    """
    manifest = foreign.manifest_among(template.files)
    if not manifest:
        secret_values.refuse_for_plain_template(plan)
        plan = replace(plan, values={"name": name, **plan.values}, secret_env=None)

    def check(plan: Plan) -> Checked:
        if manifest:
            return generating.checked(template, manifest, plan, trusted=trusted)
        if not ask:  # The plan is written for its user to edit.
            return Checked([], [])
        require_extra("repo", "jinja2")
        with Renderer(plan.values) as renderer:
            return Checked(list(map(Wanted, renderer.missing_in(template.files))), [])

    while True:  # An answer may bring up further questions.
        try:
            found = check(plan)
        except InputError as error:
            # The plan may be for a server, which has the extra and the trust that are lacking here.
            if error.code not in ("missing_extra", "template_not_trusted"):
                raise
            log.warning("The values were not checked. %s", error.detail)
            return plan
        if found.secret_questions:  # So that one that is later put under `values` is refused at once.
            plan = replace(plan, secret_env=dict.fromkeys(found.secret_questions) | plan.secret_variables)
        if not found.wanted:
            return plan
        if "name" not in plan.values and any(
            each.name == "name" and not each.secret for each in found.wanted
        ):
            plan = replace(plan, values=plan.values | {"name": name})
        elif ask:
            for wanted in found.wanted:
                plan = _answered(plan, wanted, ask)
        else:
            raise generating.missing_values(found.wanted)


def _answered(plan: Plan, wanted: Wanted, ask: Ask) -> Plan:
    secret_env = plan.secret_env or {}
    if wanted.name not in secret_env:
        return replace(plan, values=plan.values | {wanted.name: ask(wanted)})
    variable = str(ask(replace(wanted, secret=True)))
    if not SECRET_VARIABLE.fullmatch(variable):
        raise InputError("bad_plan", f"For the secret {wanted.name!r}, answer with the name of a variable.")
    return replace(plan, secret_env=secret_env | {wanted.name: variable})
