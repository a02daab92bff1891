"""Finds out, for `init`, which values a template wants, and asks for them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from forgeonce.errors import InputError
from forgeonce.extras import require_extra
from forgeonce.repo.plan import Plan
from forgeonce.repo.templates import foreign, generating, template_files
from forgeonce.repo.templates.rendering import Renderer
from forgeonce.repo.templates.template_files import Template
from forgeonce.repo.templates.tools.exchange import Wanted

log = logging.getLogger("forgeonce")
Ask = Callable[[Wanted], object]


def is_another_tools(folder: Path) -> bool:
    with suppress(InputError, OSError):
        folders = {path for path in folder.iterdir() if path.is_dir()}
        return foreign.manifest_among(list(template_files.walk(folder, left_out=folders))) is not None
    return False


def completed(
    template: Template, plan: Plan, name: str, ask: Ask | None, *, trusted: bool
) -> dict[str, object]:
    """The plan's values, with what the template lacks. `name` is the repository's.

    The plain form always gets that name. Another tool's template gets it if it has no default of its own.
    """
    manifest = foreign.manifest_among(template.files)
    values = dict(plan.values) if manifest else {"name": name, **plan.values}

    def wanted_now() -> list[Wanted]:
        if manifest:
            return generating.wanted_by(template, manifest, replace(plan, values=values), trusted=trusted)
        if not ask:  # The plan is written for its user to edit.
            return []
        require_extra("repo", "jinja2")
        with Renderer(values) as renderer:
            return list(map(Wanted, renderer.missing_in(template.files)))

    while True:  # An answer may bring up further questions.
        try:
            wanted = wanted_now()
        except InputError as error:
            # The plan may be for a server, which has the extra and the trust that are lacking here.
            if error.code not in ("missing_extra", "template_not_trusted"):
                raise
            log.warning("The values were not checked. %s", error.detail)
            return values
        if not wanted:
            return values
        if "name" not in values and any(each.name == "name" for each in wanted):
            values["name"] = name
        elif ask:
            values |= {each.name: ask(each) for each in wanted}
        else:
            raise generating.missing_values(wanted)
