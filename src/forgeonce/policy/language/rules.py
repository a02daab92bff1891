"""A policy, checked and compiled."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

import msgspec
from msgspec import Struct

from forgeonce.documents import format_of, parse
from forgeonce.documents.shape import InvalidFile, Problem, line_of, read_file
from forgeonce.documents.tree import Node, Unreadable
from forgeonce.model import SEVERITIES, Effect, Severity
from forgeonce.policy.language.expression import BadExpression, Expression
from forgeonce.policy.language.fact_settings import Fact
from forgeonce.policy.language.globs import BadGlob, path_matcher
from forgeonce.policy.language.policy_file import FactSpec, FileFormat, Kind, PolicySpec, ReportSpec, RuleSpec
from forgeonce.policy.language.source_settings import settings_problems

DOCUMENTS = "---"
"""In `keys`, stands for the documents of a YAML stream."""
PLACEHOLDER = re.compile(r"\{(\w+)\}")
_PLACEHOLDERS = {
    "change": ("old", "new", "pointer", "kind", "file"),
    "request": ("title", "additions", "deletions"),
}
_CODEOWNERS = "codeowners"
COMMENTS = frozenset(("comment", "old_comment"))
_CONTENTS = COMMENTS | {"old", "new", "document", "old_document"}
_ONCE_OPAQUE = ("hcl", "json5")
"""The first release took these files whole, and a policy written for it must not come to approve more."""
_SUFFIX = re.compile(r"[.{,](\w+)(?=[,}]|$)")
"""In a glob's last segment: `tf` in `*.tf`, and in `*.{tf,yaml}`."""
_REVIEWERS = "require-review needs reviewers, and no other effect takes them"


class BadRule(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(f"{key}: {message}")
        self.key = key


class Rule:
    """One rule, compiled. Raises BadRule."""

    def __init__(self, spec: RuleSpec, prefix: str, declared: Mapping[str, Fact]) -> None:
        """`prefix` marks the names of an organisation's rules and facts."""
        _check(spec)
        self.spec = spec
        self.name = prefix + spec.name
        try:
            self.covers = path_matcher(spec.paths or ["**"])
        except BadGlob as error:
            raise BadRule("paths", str(error)) from None
        text = spec.require if isinstance(spec.require, str) else str(spec.require).lower()
        self.expression = _compile("require", text)
        self.asks_codeowners = spec.reviewers_from == _CODEOWNERS
        self.reviewers_from = None
        if spec.reviewers_from and not self.asks_codeowners:
            self.reviewers_from = _compile("reviewers_from", spec.reviewers_from)
        self.expressions = [each for each in (self.expression, self.reviewers_from) if each]
        self._facts = {each: _facts_of(each, declared, prefix) for each in self.expressions}
        self.facts = [fact for facts in self._facts.values() for fact in facts]
        for expression, facts in self._facts.items():
            _check_variables(
                spec, "require" if expression is self.expression else "reviewers_from", expression, facts
            )
        mentions = frozenset(name for each in self.expressions for name in each.mentions)
        self.reads_comments = bool(mentions & COMMENTS)
        if self.reads_comments and spec.format == "lines":
            raise BadRule("require", "with format: lines, a comment is part of old and new")
        self.looks_inside = bool(spec.pointers or spec.keys or mentions & {"pointer", *_CONTENTS})
        self.tells_kinds_apart = bool(spec.kinds) or "kind" in mentions
        self.uses_path = (
            self.asks_codeowners or "file" in mentions or any(fact.is_relative for fact in self.facts)
        )
        self.per_field = bool(mentions & {"old", "new", "pointer", *COMMENTS})
        """Whether the result can differ between changes of one kind in one document."""
        pointers = spec.pointers or ["/**"]
        self.at = _pattern(pointer for pointer in pointers if not pointer.endswith("/**"))
        """Places that the rule judges as a whole, with everything below them."""
        self.within = _pattern(pointer for pointer in pointers if pointer.endswith("/**"))
        """Places where it judges each change by itself."""
        self.keys = [
            (_pattern([place]), (key,) if isinstance(key, str) else tuple(key))
            for place, key in spec.keys.items()
        ]

    def facts_of(self, expression: Expression) -> list[Fact]:
        return self._facts[expression]

    def asks_for(self, format: FileFormat | None) -> bool:
        """Whether it is meant for the fields of such files, and not just for a folder that has one."""
        if self.spec.format:
            return self.spec.format == format
        names = (glob.rpartition("/")[2] for glob in self.spec.paths if not glob.startswith("!"))
        suffixes = (suffix for name in names for suffix in _SUFFIX.findall(name))
        return self.looks_inside and any(format_of(f".{suffix}") == format for suffix in suffixes)

    def reaches(self, pointer: str) -> bool:
        """Whether the rule names this place, or one that holds it."""
        steps = pointer.split("/")
        holders = ("/".join(steps[: depth + 1]) for depth in range(len(steps)))
        return bool(self.within.fullmatch(pointer)) or any(map(self.at.fullmatch, holders))

    def stands_at(self, pointer: str) -> bool:
        """Whether the rule is evaluated at this very place."""
        return bool(self.at.fullmatch(pointer) or self.within.fullmatch(pointer))

    def takes(self, kind: Kind) -> bool:
        return not self.spec.kinds or kind in self.spec.kinds


def _compile(key: str, text: str) -> Expression:
    try:
        return Expression(text, gives_names=key == "reviewers_from")
    except BadExpression as error:
        raise BadRule(key, str(error)) from None


def _facts_of(expression: Expression, declared: Mapping[str, Fact], prefix: str) -> list[Fact]:
    """Those that it may see. One that the policy does not declare is the job's to give."""
    names = expression.facts.union(declared if "facts" in expression.mentions else ())
    return [declared.get(name) or Fact(name, prefix + name, FactSpec(job=True)) for name in sorted(names)]


def _check_variables(spec: RuleSpec, key: str, expression: Expression, facts: Sequence[Fact]) -> None:
    if "facts" in expression.mentions and not facts:
        raise BadRule(key, "to use the facts other than by name, declare them under facts")
    if spec.scope == "request":
        relative = [f"facts.{fact.name}" for fact in facts if fact.is_relative]
        if of_a_file := sorted(expression.mentions & {*_CONTENTS, *_PLACEHOLDERS["change"]}) + relative:
            raise BadRule(key, f"{of_a_file[0]} is about one file, and this rule has scope: request")


def _check(spec: RuleSpec) -> None:
    for key in ("format", "pointers", "kinds", "keys"):
        if spec.scope == "request" and getattr(spec, key):
            raise BadRule(key, "a rule with scope: request looks into no file")
    if spec.format == "lines" and (spec.pointers or spec.keys):
        raise BadRule("format", "lines have no pointers or keys; test old and new in require")
    if spec.pointers and "rename" in spec.kinds:
        raise BadRule("kinds", "a rename is a change of a whole file, which a rule with pointers never sees")
    if any(place not in ("", DOCUMENTS) and place[0] != "/" for place in spec.keys):
        raise BadRule("keys", f"name each list by its pointer, such as /members, or documents by {DOCUMENTS}")
    if (spec.otherwise == "require-review") != bool(spec.reviewers or spec.reviewers_from):
        raise BadRule("reviewers_from" if spec.reviewers_from else "reviewers", _REVIEWERS)
    for name in PLACEHOLDER.findall(spec.message or ""):
        if name not in _PLACEHOLDERS[spec.scope]:
            raise BadRule("message", f"{{{name}}} is not one of {', '.join(_PLACEHOLDERS[spec.scope])}")


def _pattern(pointers: Iterable[str]) -> re.Pattern[str]:
    def step(text: str) -> str:
        return "(?:/[^/]*+)*" if text == "**" else "/" + "[^/]*".join(map(re.escape, re.split(r"\*+", text)))

    options = [p if p == DOCUMENTS else "".join(map(step, p.split("/")[1:])) for p in pointers]
    return re.compile("|".join(options) if options else "(?!)")


class Policy(Struct, frozen=True, dict=True):
    """One policy file. An organisation's and a repository's are each judged alone, and both must agree."""

    spec: PolicySpec
    rules: tuple[Rule, ...]
    obligations: tuple[str, ...]
    """What this file's own rules must prove of every change."""
    unproved: tuple[Problem, ...]
    """Obligations that no rule names. The policy is valid, and never approves."""
    decides: bool
    """False for a file that only sets linters up."""

    @property
    def request_rules(self) -> list[Rule]:
        return [rule for rule in self.rules if rule.spec.scope == "request"]

    def rules_for(self, path: str | None) -> list[Rule]:
        """Those that judge this file's changes. Each file is asked about often, so the answer is kept."""
        if path and path not in self._covering:
            self._covering[path] = [r for r in self.rules if r.spec.scope == "change" and r.covers(path)]
        return self._covering[path] if path else []

    @cached_property
    def _covering(self) -> dict[str, list[Rule]]:
        return {}

    def views(self, path: str | None) -> dict[FileFormat | None, list[Rule]]:
        """The rules for a file, by the format that they read it in. Under null, it is opaque."""
        rules, by_suffix = self.rules_for(path), format_of(path or "")
        is_meant = may_approve_as(by_suffix, rules)
        views: dict[FileFormat | None, list[Rule]] = {}
        for rule in rules:
            needs_fields = rule.looks_inside or (is_meant and rule.tells_kinds_apart)
            usual = by_suffix if needs_fields or by_suffix not in _ONCE_OPAQUE else None
            views.setdefault(rule.spec.format or usual, []).append(rule)
        return views

    def reports_among(self, sources: Collection[str]) -> list[tuple[str, ReportSpec]]:
        """Each of these sources with each listed report that names it."""
        listed = self.spec.reports.items()
        return [
            (source, report) for name, report in listed for source in sorted(sources) if names(name, source)
        ]


def may_approve_as(format: FileFormat | None, rules: Iterable[Rule]) -> bool:
    """Whether a file's rules can approve it in this format. They can object to it in any."""
    return format not in _ONCE_OPAQUE or any(rule.asks_for(format) for rule in rules)


def names(listed: str, source: str) -> bool:
    """A SARIF report's source is its tool's display name, so `semgrep` must find `Semgrep OSS`."""
    return f"{source} ".casefold().startswith(f"{listed} ".casefold())


def compile_policy(name: str, data: bytes, *, prefix: str = "", above: Sequence[Policy] = ()) -> Policy:
    """Raises InvalidFile. Obligations that a policy `above` lists are left to that one to prove."""
    root = _read(name, data)
    spec = msgspec.convert(root.value, PolicySpec)
    rules, problems = [], list(_conflicts(spec, root))
    facts = {name: Fact(name, prefix + name, each) for name, each in spec.facts.items()}
    for key, fact in facts.items():
        problems += [Problem(line_of(root, "facts", key), f"{key}: {text}") for text in fact.problems()]
    for at, rule in enumerate(spec.rules):
        try:
            rules.append(Rule(rule, prefix, facts))
        except BadRule as error:
            problems.append(Problem(line_of(root, "rules", at, error.key), str(error)))
    if problems:
        raise InvalidFile(name, problems)
    inherited = {obligation for policy in above for obligation in policy.obligations}
    provable = inherited | {rule.obligation for rule in spec.rules}
    unproved = [
        Problem(line_of(root, "merge", "obligations", at), f"no rule proves the obligation {obligation!r}")
        for at, obligation in enumerate(spec.merge.obligations)
        if obligation not in provable
    ]
    own = tuple(dict.fromkeys(name for name in spec.merge.obligations if name not in inherited))
    return Policy(spec, tuple(rules), own, tuple(unproved), _decides(spec, root))


def _read(name: str, data: bytes) -> Node:
    """Only a rule's scope tells whether it needs `paths`. Their lack counts as an error of shape."""
    try:
        root = read_file(name, data, PolicySpec)
    except InvalidFile as error:
        try:
            root = parse(data, "yaml")[0]
        except Unreadable:
            raise error from None
        raise InvalidFile(name, [*error.problems, *_pathless(root)]) from None
    if problems := _pathless(root):
        raise InvalidFile(name, problems)
    return root


def _pathless(root: Node) -> list[Problem]:
    listed = root.children.get("rules") if isinstance(root.children, dict) else None
    rules = listed.children if listed else None
    return [
        Problem(rule.line, "missing key 'paths'")
        for rule in (rules if isinstance(rules, list) else ())
        if isinstance(rule.value, dict) and "paths" not in rule.value and rule.value.get("scope") != "request"
    ]


def _decides(spec: PolicySpec, root: Node) -> bool:
    """A file with a version that only names reports is a policy: a branch rule may require its status."""
    reports, keys = spec.reports.values(), _keys(root)
    if spec.rules or spec.facts or "merge" in keys or any(report.effects for report in reports):
        return True
    return "version" in keys and not any(report.has_settings for report in reports)


def _keys(root: Node) -> list[str]:
    return list(root.children) if isinstance(root.children, dict) else []


def _conflicts(spec: PolicySpec, root: Node) -> Iterable[Problem]:
    if "version" not in _keys(root) and _keys(root) != ["reports"]:
        yield Problem(root.line, "missing key 'version'")
    taken, of_changes = set(), {rule.obligation for rule in spec.rules if rule.scope == "change"} - {None}
    for at, rule in enumerate(spec.rules):
        if rule.name in taken:
            yield Problem(line_of(root, "rules", at, "name"), f"another rule is named {rule.name!r}")
        taken.add(rule.name)
        if rule.scope == "request" and rule.obligation in of_changes:
            why = "this rule would prove it of every change, whatever the other rules say; give it its own"
            yield Problem(line_of(root, "rules", at, "obligation"), f"obligation: {why}")
    for source, report in spec.reports.items():
        yield from settings_problems(source, report, root)
        if ("require-review" in report.effects.values()) != bool(report.reviewers):
            yield Problem(line_of(root, "reports", source, "reviewers"), f"reviewers: {_REVIEWERS}")


def effects_of(report: ReportSpec) -> dict[Severity, Effect]:
    effect: Effect = "comment"
    return {severity: (effect := report.effects.get(severity, effect)) for severity in SEVERITIES}
