"""Fills in a cookiecutter template, with cookiecutter.

cookiecutter renders with no sandbox, and renders the user's values as well. Here it gets Jinja's sandbox, and
values stay text: on a server, whoever writes a plan is not the one who trusted the template.
"""

import json
import logging
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from cookiecutter import environment, hooks, prompt, utils
from cookiecutter.generate import apply_overwrites_to_context, generate_context, generate_files
from jinja2 import Undefined
from jinja2.sandbox import SandboxedEnvironment

from forgeonce.repo.templates.tools import untrusted
from forgeonce.repo.templates.tools.exchange import Job, NeedsTrust, Report, Wanted, as_text

_HOOKS = ("pre_prompt", "pre_gen_project", "post_gen_project")
_BUILT_IN_NOW = "jinja2_time.TimeExtension"  # Older templates still list it.


class _Given(str):
    """Text from the plan."""


def _naming_what_is_undefined(to_json: Callable[..., str], value: object, *more: Any, **named: Any) -> str:
    """`json` would only say that it cannot write the value. Asking for its text raises Jinja's error."""
    return to_json(str(value) if isinstance(value, Undefined) else value, *more, **named)


def _install_sandbox(job: Job) -> None:
    class Sandbox(environment.StrictEnvironment, SandboxedEnvironment):  # type: ignore[misc]
        def __init__(self, **options: Any) -> None:
            super().__init__(**options)
            self.filters["jsonify"] = partial(_naming_what_is_undefined, self.filters["jsonify"])

        def _read_extensions(self, context: dict[str, Any]) -> list[str]:
            # Checked for each environment, since a template can add to its own context as it renders.
            names = [name for name in super()._read_extensions(context) if name != _BUILT_IN_NOW]
            if not job.trusted:
                untrusted.refuse_extensions(names)
            return names

    def render_variable(env: object, raw: object, known: object) -> object:
        return str(raw) if isinstance(raw, _Given) else render_default(env, raw, known)

    render_default, prompt.render_variable = prompt.render_variable, render_variable
    utils.StrictEnvironment = Sandbox


def generate(job: Job, report: Report) -> None:
    logging.disable()  # The traceback of a failed hook would bury the hook's own words.
    _install_sandbox(job)
    root = job.root
    if (root / "ccds.json").exists():
        raise ValueError("its variables are in ccds.json, which only the ccds command reads")
    if job.trusted:
        root = Path(hooks.run_pre_prompt_hook(root))
        sys.path.append(str(root))  # For the template's own extensions.
    context = generate_context(str(root / "cookiecutter.json"))
    variables = context["cookiecutter"]
    if not isinstance(variables, dict):
        raise ValueError("cookiecutter.json must hold an object")
    if isinstance(variables.get("templates") or variables.get("template"), dict | list):
        raise ValueError("cookiecutter.json only lists other templates. Name the folder of one of them")
    if not any("cookiecutter" in path.name and path.is_dir() for path in root.iterdir()):
        raise ValueError("no folder beside cookiecutter.json has a name like {{ cookiecutter.NAME }}")
    _take_values(variables, job.values, report)
    if report.wanted:
        return
    context["_cookiecutter"] = {name: raw for name, raw in variables.items() if not name.startswith("_")}
    variables.update(prompt.prompt_for_config(context, no_input=True))
    if job.only_check:
        return
    variables.update(
        _template=job.origin.url,
        _checkout=job.origin.commit,
        _repo_dir=str(root),
        _output_dir=str(job.output),
    )
    fill_in = partial(generate_files, root, context, job.output, keep_project_on_failure=True)
    if job.trusted:
        report.project = fill_in(accept_hooks=True)
        return
    variables.update(_repo_dir=".", _output_dir=".")  # Only code needs them, and they differ in each run.
    scripts = list(_hooks(root, context))
    report.project = fill_in(accept_hooks=False)
    if list(job.output.iterdir()) != [Path(report.project)]:
        raise ValueError("a rendered name leads outside the project's folder")
    untrusted.skip(scripts, Path(report.project), report)


def filled_in(skeleton: Path, step: dict[str, Any], scratch: Path, job: Job) -> Path:
    """The folder that Backstage's `fetch:cookiecutter` makes, within `scratch`, given that step's input.

    It wraps the skeleton in a template of its own, so the skeleton's `hooks` are ordinary files.
    """
    logging.disable()
    _install_sandbox(job)
    manifest = skeleton / "cookiecutter.json"
    variables = json.loads(manifest.read_bytes()) if manifest.exists() else {}
    variables |= {name: _as_given(value) for name, value in (step.get("values") or {}).items()}
    variables["_copy_without_render"] = step.get("copyWithoutRender") or []
    variables["_extensions"] = step.get("extensions") or []
    context = {"cookiecutter": variables}
    variables.update(prompt.prompt_for_config(context, no_input=True))
    shutil.copytree(skeleton, scratch / "template" / "{{cookiecutter and 'contents'}}")
    fill_in = partial(generate_files, accept_hooks=False, keep_project_on_failure=True)
    return Path(fill_in(scratch / "template", context, scratch / "result"))


def _take_values(variables: dict[str, Any], values: dict[str, Any], report: Report) -> None:
    report.unused = sorted(values.keys() - variables.keys())
    for name, default in variables.items():
        if name in values:
            try:
                apply_overwrites_to_context(variables, {name: _like(default, values[name])})
            except ValueError as error:
                report.wanted.append(Wanted(name, refusal=str(error).rstrip(".")))
        elif default is None and not name.startswith("_"):  # cookiecutter asks until it gets an answer.
            question = variables.get("__prompts__", {}).get(name)
            report.wanted.append(Wanted(name, question if isinstance(question, str) else ""))


def _like(default: object, value: Any) -> object:
    """The value in the form that its variable takes."""
    if isinstance(default, list) and not isinstance(value, list):
        return next((choice for choice in default if as_text(choice) == as_text(value)), value)
    if isinstance(default, dict):
        value = json.loads(value) if isinstance(value, str) else value
        if not isinstance(value, dict):
            raise ValueError("it must be a mapping")
    elif not isinstance(default, list):
        value = as_text(value)
    return _as_given(value)


def _as_given(value: object) -> object:
    if isinstance(value, dict):
        return {_as_given(key): _as_given(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_given, value))
    return _Given(value) if isinstance(value, str) else value


def _hooks(root: Path, context: dict[str, Any]) -> Iterator[untrusted.Script]:
    for hook in _HOOKS:
        for script in sorted(map(Path, hooks.find_hook(hook, str(root / "hooks")) or ())):
            name, code = f"the hook hooks/{script.name}", script.read_text(encoding="utf-8")
            if hook != "pre_prompt":
                # Rendering is no code, and templates use it to add to the context that the files get.
                code = utils.create_env_with_context(context).from_string(code).render(**context)
            elif "cookiecutter.json" in code:
                raise NeedsTrust(f"{name} works on cookiecutter.json")
            yield untrusted.Script(name, code)
