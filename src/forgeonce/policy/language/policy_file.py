"""The shape of the policy file, from which its JSON Schema is made."""
# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from forgeonce.documents import Format
from forgeonce.documents.shape import NAME, POINTER, Section
from forgeonce.model import Effect, MergeMethod, Severity
from forgeonce.policy.language.source_settings import SourceSettings, Text

Kind = Literal["add", "modify", "delete", "rename"]
FileFormat = Literal[Format, "lines"]
Name = Annotated[str, Meta(pattern=NAME, max_length=100)]
Reviewers = Annotated[
    list[Text], Meta(description="Whose approval meets require-review: logins, and teams as OWNER/TEAM.")
]


class RuleSpec(Section, frozen=True, kw_only=True):
    """What changes to some files, or to some fields in them, must satisfy."""

    name: Annotated[Name, Meta(description="Part of each thread's identity: renaming a rule asks again.")]
    scope: Annotated[
        Literal["change", "request"],
        Meta(description="request: evaluated once, for the whole merge request."),
    ] = "change"
    paths: Annotated[
        list[Text],
        Meta(min_length=1, description="Globs, from the repository's root. Optional with scope: request."),
    ] = []
    format: Annotated[FileFormat | None, Meta(description="Left out: by each file's suffix.")] = None
    pointers: Annotated[
        list[Annotated[str, Meta(pattern=POINTER, max_length=4096)]],
        Meta(min_length=1, description="JSON pointers, with * and **. Left out: every change."),
    ] = []
    kinds: Annotated[list[Kind], Meta(min_length=1, description="Left out: every kind.")] = []
    keys: Annotated[
        dict[str, Text | Annotated[list[Text], Meta(min_length=1)]],
        Meta(
            description='For a list\'s pointer, or --- for documents: the fields that name an item, or ".".'
        ),
    ] = {}
    comments: Annotated[
        Literal["compare", "ignore"],
        Meta(description="ignore: a changed comment in these files does not withhold approval."),
    ] = "compare"
    obligation: Annotated[Name | None, Meta(description="What this rule proves.")] = None
    require: Annotated[Text | bool, Meta(description="A CEL expression that must be true.")]
    otherwise: Annotated[Effect, Meta(description="The effect if it is not.")] = "comment"
    reviewers: Reviewers = []
    reviewers_from: Annotated[
        Text | None, Meta(description="codeowners, or a CEL expression that gives further reviewers.")
    ] = None
    message: Annotated[
        Text | None,
        Meta(
            description="May hold {old}, {new}, {pointer}, {kind} and {file}; or with scope: request, "
            "{title}, {additions} and {deletions}."
        ),
    ] = None


class FactSpec(Section, frozen=True, kw_only=True):
    """A file that rules read as facts.NAME. It has one of file, beside, nearest and job."""

    file: Annotated[Text | None, Meta(description="On the target branch, or in repo, from the root.")] = None
    repo: Annotated[Text | None, Meta(description="Another repository, as OWNER/REPO.")] = None
    ref: Annotated[Text | None, Meta(description="The branch, tag or commit of repo.")] = None
    beside: Annotated[
        Text | None, Meta(description="On the target branch, from the changed file's folder.")
    ] = None
    nearest: Annotated[Text | None, Meta(description="As beside, or else in the nearest folder above.")] = (
        None
    )
    job: Annotated[bool, Meta(description="The job supplies it, with --fact NAME=FILE.")] = False
    format: Annotated[FileFormat | None, Meta(description="Left out: by the file's suffix.")] = None


class ReportSpec(SourceSettings, frozen=True, kw_only=True):
    """A linter, and what its findings mean. Nothing is approved without its report."""

    effects: Annotated[
        dict[Severity, Effect], Meta(description="A severity that is left out takes the next lower one's.")
    ] = {}
    reviewers: Reviewers = []


class MergeSpec(Section, frozen=True):
    """When a merge request is approved, and how it is merged."""

    obligations: Annotated[list[Name], Meta(description="Every change must have each of these proved.")] = []
    method: Annotated[MergeMethod | None, Meta(description="Left out: merge.")] = None
    ignore_checks: Annotated[
        list[Text] | None, Meta(description="Checks that do not hold a merge, by name. * matches any text.")
    ] = None
    update: Annotated[
        bool | None, Meta(description="Bring the branch up to date if the target changed a judged file.")
    ] = None


class PolicySpec(Section, frozen=True, kw_only=True):
    """A forgeonce policy, usually .forgeonce.yaml."""

    version: Annotated[Literal[1], Meta(description="A file with only reports may leave it out.")] = 1
    reports: Annotated[dict[str, ReportSpec], Meta(description="By source.")] = {}
    facts: Annotated[dict[Name, FactSpec], Meta(description="By name.")] = {}
    rules: list[RuleSpec] = []
    merge: MergeSpec = MergeSpec()


def json_schema() -> dict[str, Any]:
    versioned = {"anyOf": [{"required": ["version"]}, {"required": ["reports"], "maxProperties": 1}]}
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema = msgspec.json.schema(PolicySpec)
    of_the_request = {"required": ["scope"], "properties": {"scope": {"const": "request"}}}
    schema["$defs"]["RuleSpec"]["anyOf"] = [{"required": ["paths"]}, of_the_request]
    return dialect | schema | versioned
