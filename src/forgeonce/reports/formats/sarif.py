"""SARIF 2.1.0. Section numbers are those of the OASIS standard."""

import re
from collections.abc import Iterator
from functools import cache, partial
from typing import Literal, TypeVar
from urllib.parse import unquote

from msgspec import Struct, field

from forgeonce.model import Edit, Finding
from forgeonce.reports.formats.jsonfile import decode
from forgeonce.reports.parsed import Failed, Parsed, Refused, collect, finding_at, severity

_NOT_PROBLEMS = {"pass", "notApplicable", "informational"}
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:(?=/)")  # `https:`
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z][A-Za-z0-9+.-]*:[/\\]")  # `/a`, `C:/a` or `file:/a`
_NO_FOLDER = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:[^/\\]*|%[A-Z_]+%/?")  # `empty:`, `urn:a` or `%SRCROOT%`
_PLACEHOLDER = re.compile(r"\{(\d{1,4})\}|\{\{|\}\}")  # `{0}`, or a doubled brace
_LOCATION_LINK = re.compile(r"(?<![\w\]\\])\[((?:[^\[\]\\]|\\.){1,200})\]\(\d+\)")  # `[this call](1)`
_UTF16_TOOLS = ("eslint", "stylelint")
_MAX_MESSAGE = 2**16

T = TypeVar("T")


class _Node(Struct, rename="camel", gc=False):
    """An object of the standard, with only the properties that are read."""


class _Message(_Node):
    text: str | None = None
    markdown: str | None = None
    id: str | None = None
    arguments: tuple[str, ...] | None = None


class _File(_Node):
    uri: str | None = None
    uri_base_id: str | None = None
    index: int | None = None


class _Region(_Node):
    start_line: int | None = None
    start_column: int | None = None
    end_line: int | None = None
    end_column: int | None = None


class _Physical(_Node):
    artifact_location: _File | None = None
    region: _Region | None = None


class _Location(_Node):
    physical_location: _Physical | None = None


class _Content(_Node):
    text: str | None = None
    binary: str | None = None


class _Replacement(_Node):
    deleted_region: _Region | None = None
    inserted_content: _Content | None = None


class _Change(_Node):
    artifact_location: _File | None = None
    replacements: tuple[_Replacement, ...] | None = None


class _Fix(_Node):
    artifact_changes: tuple[_Change, ...] | None = None


class _Reference(_Node):
    id: str | None = None
    index: int | None = None
    guid: str | None = None
    tool_component: "_Reference | None" = None


class _Suppression(_Node):
    status: str | None = None


class _Result(_Node):
    message: _Message
    rule_id: str | None = None
    rule_index: int | None = None
    rule: _Reference | None = None
    kind: str | None = None
    level: str | None = None
    baseline_state: str | None = None
    locations: tuple[_Location, ...] | None = None
    analysis_target: _File | None = None
    suppressions: tuple[_Suppression, ...] | None = None
    fixes: tuple[_Fix, ...] | None = None


class _Configuration(_Node):
    level: str | None = None


class _Rule(_Node):
    id: str | None = None
    guid: str | None = None
    help_uri: str | None = None
    short_description: _Message | None = None
    default_configuration: _Configuration | None = None
    message_strings: dict[str, _Message] | None = None


class _Component(_Node):
    name: str = ""
    guid: str | None = None
    rules: tuple[_Rule, ...] | None = None
    global_message_strings: dict[str, _Message] | None = None


class _Tool(_Node):
    driver: _Component
    extensions: tuple[_Component, ...] | None = None


class _Notification(_Node):
    level: str | None = None
    message: _Message | None = None


class _Override(_Node):
    descriptor: _Reference
    configuration: _Configuration


class _Invocation(_Node):
    execution_successful: bool | None = None
    tool_execution_notifications: tuple[_Notification, ...] | None = None
    tool_configuration_notifications: tuple[_Notification, ...] | None = None
    rule_configuration_overrides: tuple[_Override, ...] | None = None


class _Artifact(_Node):
    location: _File | None = None


class _Run(_Node):
    tool: _Tool = field(default_factory=lambda: _Tool(_Component(name="")))
    results: list[_Result] | None = None
    invocations: tuple[_Invocation, ...] | None = None
    artifacts: tuple[_Artifact, ...] | None = None
    original_uri_base_ids: dict[str, _File] | None = None
    column_kind: str | None = None


class _Log(_Node):
    runs: list[_Run] | None
    version: str = "2.1.0"


_NO_RULE, _NO_REFERENCE, _NO_REGION, _NOWHERE = _Rule(), _Reference(), _Region(), _Physical()


def parse(data: bytes) -> list[Parsed]:
    log = decode(data, _Log, "SARIF 2.1")
    if not log.version.startswith("2.1"):
        raise Refused(f"is SARIF {log.version[:20]!r}, and only 2.1 is read.")
    if not log.runs:
        raise Failed("it holds no run")
    if any(run.results == [] and not run.tool.driver.name for run in log.runs):
        raise Refused("is not valid SARIF 2.1: a run has neither a tool nor a result.")
    return [
        Parsed(collect(_Reader(run).findings()), run.tool.driver.name.strip() or None, refusal=_failure(run))
        for run in log.runs
    ]


def _failure(run: _Run) -> Failed | None:
    for invocation in run.invocations or ():
        # An error notification means that the run is incomplete, whatever else it claims (3.20.21).
        for notice in (
            *(invocation.tool_execution_notifications or ()),
            *(invocation.tool_configuration_notifications or ()),
        ):
            if severity(notice.level) == "error":
                return Failed((notice.message and notice.message.text) or "an error notification")
        if invocation.execution_successful is False:
            return Failed("executionSuccessful is false")
    if run.results is None:
        return Failed("`results` is absent, where a clean run has an empty list")
    return None


class _Reader:
    """Resolves a run's results against its rules, artifacts and base folders."""

    def __init__(self, run: _Run) -> None:
        self.run = run
        tool = run.tool.driver.name.lower()
        is_utf16 = run.column_kind == "utf16CodeUnits" if run.column_kind else tool.startswith(_UTF16_TOOLS)
        self.unit: Literal["characters", "utf-16"] = "utf-16" if is_utf16 else "characters"
        # Semgrep gives the columns of its match, but the text of the whole fixed lines.
        self.linewise = tool.startswith(("semgrep", "opengrep"))
        self.resolve = cache(partial(_resolve, run.original_uri_base_ids or {}))
        components = (*(run.tool.extensions or ()), run.tool.driver)
        self.components = {component.guid: component for component in components if component.guid}
        self.rules = {
            key: rule
            for each in components
            for rule in each.rules or ()
            for key in (rule.id, rule.guid)
            if key
        }
        self.levels = {
            self.rule(override.descriptor, None, None).id: override.configuration.level
            for invocation in run.invocations or ()
            for override in invocation.rule_configuration_overrides or ()
        }

    def findings(self) -> Iterator[Finding]:
        results = self.run.results or []
        results.reverse()
        while results:
            result = results.pop()  # Frees each result once it is read.
            if result.kind in _NOT_PROBLEMS or result.baseline_state == "absent":
                continue
            if result.suppressions and any(s.status in (None, "accepted") for s in result.suppressions):
                continue
            reference = result.rule or _NO_REFERENCE
            rule = self.rule(reference, result.rule_id, result.rule_index)
            level = result.level or self.default_level(result, rule)
            if level.lower() == "none":
                continue
            place = (result.locations[0].physical_location if result.locations else None) or _NOWHERE
            region = place.region or _NO_REGION
            path = self.path(place.artifact_location or result.analysis_target)
            yield finding_at(
                path,
                region.start_line,
                region.start_column,
                level=level,
                rule=result.rule_id or reference.id or rule.id,
                message=self.message(result.message, rule),
                url=rule.help_uri,
                edits=self.edits(result.fixes[0], path) if result.fixes else (),
            )

    def rule(self, reference: _Reference, name: str | None, index: int | None) -> _Rule:
        if rule := self.rules.get(name or reference.id or reference.guid or ""):
            return rule
        component = self.run.tool.driver
        if wanted := reference.tool_component:
            by_guid = self.components.get(wanted.guid or "")
            component = _at(self.run.tool.extensions, wanted.index) or by_guid or component
        return _at(component.rules, index if reference.index is None else reference.index) or _NO_RULE

    def default_level(self, result: _Result, rule: _Rule) -> str:
        """The level of a result that states none (3.27.10)."""
        if result.kind not in (None, "fail"):
            return "note"  # `open` and `review` ask a person to look.
        configured = rule.default_configuration.level if rule.default_configuration else None
        return (rule.id and self.levels.get(rule.id)) or configured or "warning"

    def message(self, message: _Message, rule: _Rule) -> str:
        text = message.text or message.markdown
        if not text:
            key, shared = message.id or "", self.run.tool.driver.global_message_strings or {}
            template = (rule.message_strings or {}).get(key) or shared.get(key) or rule.short_description
            text = (template.text if template else None) or key
        if message.arguments:
            text = _filled(text, message.arguments)
        return _LOCATION_LINK.sub(r"\1", text) if "](" in text else text

    def path(self, file: _File | None) -> str | None:
        if file and not file.uri and (artifact := _at(self.run.artifacts, file.index)):
            file = artifact.location
        return self.resolve(file.uri, file.uri_base_id) if file and file.uri else None

    def edits(self, fix: _Fix, path: str | None) -> tuple[Edit, ...]:
        """All of a fix or none of it: half a fix breaks the code."""
        edits = []
        for change in fix.artifact_changes or ():
            if self.path(change.artifact_location) != path:
                return ()
            for replacement in change.replacements or ():
                region, content = replacement.deleted_region, replacement.inserted_content
                if not region or not region.start_line or (content and content.binary):
                    return ()
                start, end = region.start_line, region.end_line or region.start_line
                text = (content.text if content else None) or ""
                left, right = (None, None) if self.linewise else (region.start_column, region.end_column)
                edits.append(Edit(start, left, end, right, text, self.unit))
        return tuple(edits)


def _at(items: tuple[T, ...] | None, index: int | None) -> T | None:
    return items[index] if items and index is not None and 0 <= index < len(items) else None


def _resolve(bases: dict[str, _File], uri: str, base_id: str | None) -> str | None:
    """A base with no URI, declared or not, is the folder that relative paths start from."""
    for _ in range(32):
        if _ABSOLUTE.match(uri) or base_id is None or not (base := bases.get(base_id)):
            break
        if base.uri and not _NO_FOLDER.fullmatch(base.uri):
            uri = f"{base.uri.removesuffix('/')}/{uri}"
        base_id = base.uri_base_id
    else:
        raise Refused("is not valid SARIF 2.1: its originalUriBaseIds form a loop.")
    if uri[:5].lower() == "file:":
        return uri
    return None if _SCHEME.match(uri) else unquote(uri)


def _filled(template: str, arguments: tuple[str, ...]) -> str:
    """A message with its arguments in place (3.11.5), within a limit on its length."""
    room = _MAX_MESSAGE

    def fill(match: re.Match[str]) -> str:
        nonlocal room
        if match[1] is None:
            return match[0][0]
        text = (arguments[int(match[1])] if int(match[1]) < len(arguments) else match[0])[:room]
        room -= len(text)
        return text

    return _PLACEHOLDER.sub(fill, template[:_MAX_MESSAGE])
