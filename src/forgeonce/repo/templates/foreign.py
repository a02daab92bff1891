"""Refuses templates that were written for other tools, whose placeholders would be published raw.

Braces alone prove nothing: GitHub workflows, Azure pipelines and Helm charts are full of them. So each tool
is known by its manifest, or by the one variable through which it hands a template its values.
"""

import os
import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from forgeonce.errors import InputError
from forgeonce.repo.templates.sources import Source, template_error

# A placeholder's text up to a variable, which is not in quotes, as in hashFiles('values.yaml'), nor a field
# of something else, as in matrix.values.os.
_UP_TO_VARIABLE = rb"""(?:[^{}'"]|'[^'\n]{0,200}+'|"[^"\n]{0,200}+"){0,200}?(?<![\w.$])(?<!\w-)"""


class _Tool(Struct, frozen=True):
    name: str
    manifests: tuple[str, ...]
    variable: str
    opening: bytes
    """A pattern for what opens a placeholder."""

    def placeholder(self, text: bytes) -> re.Match[bytes] | None:
        if (variable := self.variable.encode()) not in text:
            return None
        return re.search(self.opening + _UP_TO_VARIABLE + variable + rb"(?:\.\w+|\[| *\|(?!\|))", text)


_TOOLS = (
    _Tool("cookiecutter", ("cookiecutter.json",), "cookiecutter", rb"\{[{%]"),
    _Tool("Copier", ("copier.yml", "copier.yaml"), "_copier_conf", rb"\{[{%]"),
    _Tool("Backstage", (), "values", rb"\$\{\{"),
)
# Backstage's manifest has no fixed name, and its usual one, template.yaml, is also AWS SAM's.
_BACKSTAGE_VERSION = re.compile(
    rb"""^(?:\xef\xbb\xbf)?apiVersion: *['"]?(?:scaffolder\.)?backstage\.io/""", re.M
)
_BACKSTAGE_KIND = re.compile(rb"""^kind: *['"]?Template\b""", re.M)


def check_paths(sources: Collection[Source], values: Collection[str]) -> None:
    """Paths are rendered, so a placeholder in one is fine if the plan has a value for it."""
    for tool in _TOOLS:
        for source in sources:
            if source.path in tool.manifests:
                raise _refusal(source.path, tool.name, "it is the manifest")
        for source in sources if tool.variable not in values else ():
            if tool.placeholder(os.fsencode(source.path)):
                raise _refusal(source.path, tool.name, "its path has a placeholder")


def check_content(path: str, content: bytes) -> None:
    """For a file that is about to be published byte for byte."""
    is_yaml = path.endswith((".yaml", ".yml"))
    if is_yaml and _BACKSTAGE_VERSION.search(content) and _BACKSTAGE_KIND.search(content):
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
        f"{what} of a {tool} template, which forgeonce cannot fill in. Generate the files with {tool} and "
        "use their folder as the template, or convert it to .jinja files. To publish this file as it is, add "
        ".jinja to its name and wrap its text in {% raw %} and {% endraw %}",
    )
