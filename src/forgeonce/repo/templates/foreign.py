"""Tells which tool a template was written for, and refuses a stray part of one, which would be published raw.

Braces alone prove nothing: GitHub workflows, Azure pipelines and Helm charts are full of them. So each tool
is known by its manifest, or by the one variable through which it hands a template its values.
"""

import os
import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.forges.adapter.comparing import SUBMODULE
from forgeonce.repo.templates.template_files import MAX_FILE_BYTES, Source, template_error
from forgeonce.repo.templates.tools.exchange import Tool

# A placeholder's text up to a variable, which is not in quotes, as in hashFiles('values.yaml'), nor a field
# of something else, as in matrix.values.os.
_UP_TO_VARIABLE = rb"""(?:[^{}'"]|'[^'\n]{0,200}+'|"[^"\n]{0,200}+"){0,200}?(?<![\w.$])(?<!\w-)"""


class _Tool(Struct, frozen=True):
    name: Tool
    manifests: tuple[str, ...]
    variable: str
    opening: bytes
    """A pattern for what opens a placeholder."""

    def placeholder(self, text: bytes) -> re.Match[bytes] | None:
        if (variable := self.variable.encode()) not in text:
            return None
        return re.search(self.opening + _UP_TO_VARIABLE + variable + rb"(?:\.\w+|\[| *\|(?!\|))", text)


_TOOLS = (
    _Tool("Copier", ("copier.yml", "copier.yaml"), "_copier_conf", rb"\{[{%]"),
    _Tool("cookiecutter", ("cookiecutter.json",), "cookiecutter", rb"\{[{%]"),
    _Tool("Backstage", (), "values", rb"\$\{\{"),
)
# Backstage's manifest has no fixed name, and its usual one, template.yaml, is also AWS SAM's.
_BACKSTAGE_VERSION = re.compile(
    rb"""^(?:\xef\xbb\xbf)?apiVersion: *['"]?(?:scaffolder\.)?backstage\.io/""", re.M
)
_BACKSTAGE_KIND = re.compile(rb"""^kind: *['"]?Template\b""", re.M)


class Manifest(Struct, frozen=True):
    tool: Tool
    source: Source


def manifest_among(sources: Collection[Source]) -> Manifest | None:
    """The file at the top that makes it another tool's template. Null for the plain form."""
    top = {
        source.path: source
        for source in sources
        if "/" not in source.path and source.mode != SUBMODULE and source.size <= MAX_FILE_BYTES
    }
    for tool in _TOOLS:
        for name in tool.manifests:
            if name in top:
                return Manifest(tool.name, top[name])
    found = [name for name, source in top.items() if _is_yaml(name) and _is_backstage(source.read())]
    if len(found) > 1 and "template.yaml" not in found:
        raise template_error(found[0], f"it and {found[1]!r} are both Backstage templates. Keep one")
    return Manifest("Backstage", top[found[0] if len(found) == 1 else "template.yaml"]) if found else None


def _is_yaml(path: str) -> bool:
    return path.endswith((".yaml", ".yml"))


def _is_backstage(content: bytes) -> bool:
    return bool(_BACKSTAGE_VERSION.search(content) and _BACKSTAGE_KIND.search(content))


def check_paths(sources: Collection[Source], values: Collection[str]) -> None:
    """Paths are rendered, so a placeholder in one is fine if the plan has a value for it."""
    for tool in _TOOLS:
        for source in sources if tool.variable not in values else ():
            if tool.placeholder(os.fsencode(source.path)):
                raise _refusal(source.path, tool.name, "its path has a placeholder")


def check_content(path: str, content: bytes) -> None:
    """For a file that is about to be published byte for byte."""
    if _is_yaml(path) and _is_backstage(content):
        raise _refusal(path, "Backstage", "it is the manifest")
    for tool in _TOOLS:
        if found := tool.placeholder(content):
            line = content.count(b"\n", 0, found.start()) + 1
            raise _refusal(path, tool.name, f"line {line} has a placeholder")


def expected_values(content: bytes, names: Collection[str]) -> Iterator[str]:
    """Those that a file would use if it were rendered. `${{ }}` is a workflow's, not Jinja's."""
    for name in names if b"{{" in content or b"{%" in content else ():
        variable = name.encode()
        placeholder = rb"\{(?<!\$\{)[{%]" + _UP_TO_VARIABLE + re.escape(variable) + rb"\b"
        if variable in content and re.search(placeholder, content):
            yield name


def _refusal(path: str, tool: str, what: str) -> InputError:
    return template_error(
        path,
        f"{what} of a {tool} template, but no manifest is at the top of the template's folder. Name the "
        "folder that has it. To publish this file as it is, add .jinja to its name and wrap its text in "
        "{% raw %} and {% endraw %}",
    )
