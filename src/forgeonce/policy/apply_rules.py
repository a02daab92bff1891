"""Applying one policy's rules to one changed file. Pure: contents in, checks out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from forgeonce.documents import comments_in, format_of, parse
from forgeonce.documents.tree import Unreadable, scalar
from forgeonce.forges.records import PathChange
from forgeonce.policy.comment_changes import CommentChange, Version, changed_comments
from forgeonce.policy.field_changes import Change, Differ
from forgeonce.policy.language.expression import Result
from forgeonce.policy.language.policy_file import Kind
from forgeonce.policy.language.rules import Policy, Rule


class Contents(Struct, frozen=True):
    """What is known of a changed file. Documents are there for each side that exists, or for neither."""

    old: Version = Version()
    new: Version = Version()
    same: bool = False
    """The bytes are known to be equal."""
    flaw: str | None = None
    """Why the file can never be approved."""


def read_contents(change: PathChange, old: bytes | None, new: bytes | None) -> Contents:
    sides = [(change.old_path, old, "at the merge base"), (change.new_path, new, "at the head")]
    formats = {format_of(path) for path, _, _ in sides if path}
    if len(formats) > 1:
        return Contents(flaw="is renamed to another format, so its fields cannot be compared")
    parsed: list[Version] = []
    format = formats.pop()
    for _, data, where in sides:
        try:
            if format and data is not None:
                parsed.append(Version(parse(data, format), comments_in(data, format)))
            else:
                parsed.append(Version())
        except Unreadable as error:
            return Contents(flaw=f"cannot be read {where}: {error}")
    return Contents(parsed[0], parsed[1], old == new)


class Check(Struct, frozen=True, gc=False):
    """One rule, evaluated at one place."""

    rule: Rule
    path: str
    pointer: str
    """With the document's label in front."""
    change: Change
    result: Result

    @property
    def line(self) -> int | None:
        return self.change.new.line if self.change.new and self.change.kind != "rename" else None

    @property
    def opaque(self) -> bool:
        return not (self.change.old or self.change.new)


class Gap(Struct, frozen=True, gc=False):
    """A change for which no rule stands to prove some obligations."""

    path: str
    pointer: str
    obligations: frozenset[str]


class BlindSpot(Struct, frozen=True, gc=False):
    """A change that a rule has a say in and cannot see. It withholds approval."""

    path: str
    pointer: str
    why: str
    reviewers: Sequence[str] = ()
    """Whose approval would meet the rule whatever the change is."""


class Assessment(Struct):
    checks: list[Check] = []
    gaps: list[Gap] = []
    blind_spots: list[BlindSpot] = []
    flaws: list[tuple[str, str]] = []
    """(path, why it can never be approved)"""
    changed: bool = False


def assess(policy: Policy, file: PathChange, contents: Contents, mr: Mapping[str, object]) -> Assessment:
    found = Assessment()
    path = file.new_path or file.old_path or ""
    before, after = policy.rules_for(file.old_path), policy.rules_for(file.new_path)
    needed = frozenset(policy.obligations)

    def apply(rules: list[Rule], path: str, label: str, change: Change, needed: frozenset[str]) -> None:
        _Walk(found, path, label, change, mr).visit(change, rules, needed)

    def compare(rules: list[Rule], path: str, kind: Kind, old: Version, new: Version) -> None:
        if not (rules and (old.documents or new.documents)):
            if not (contents.same and kind == "modify"):
                apply(_whole_file(rules), path, "", Change("", kind, None, None), needed)
                if not found.flaws:
                    found.blind_spots += _without_fields(rules, path, kind)
            return
        keys = [key for rule in rules for key in rule.keys]
        differ = Differ(keys)
        try:
            changed = list(differ.documents(old.documents, new.documents))
        except Unreadable as error:
            found.flaws.append((path, f"cannot be compared: {error}"))
            compare(rules, path, kind, Version(), Version())
            return
        for label, change in changed:
            apply(rules, path, label, change, needed)
        found.flaws += [(path, problem) for problem in differ.unkeyed]
        if kind != "delete":  # A file that is gone leaves nothing for its comments to act on.
            _judge_comments(found, rules, path, kind, changed_comments(old, new, keys), needed, mr)
        # Layout is no change, but only in a file that the obligations are meant for.
        if not changed and (unproved := needed - {rule.spec.obligation for rule in rules}):
            found.gaps.append(Gap(path, "", unproved))

    if contents.flaw:
        found.flaws.append((path, contents.flaw))
    renamed = file.old_path and file.new_path and file.old_path != file.new_path
    if renamed:
        # A rule that covers only one of the two paths can object to the move, and cannot vouch for it.
        move = Change("", "rename", scalar(file.old_path, 1), scalar(path, 1))
        rules = _whole_file(list(policy.rules))
        apply([rule for rule in rules if rule in before and rule in after], path, "", move, needed)
        apply([rule for rule in rules if (rule in before) != (rule in after)], path, "", move, frozenset())
    # Fields that move to where other rules hold, or may hold, have not been judged by those.
    alike = before == after and not any("file" in rule.expression.mentions for rule in after)
    if file.old_path and file.new_path and (alike or not renamed):
        compare(after, path, "modify", contents.old, contents.new)
    else:
        if file.old_path:
            compare(before, file.old_path, "delete", contents.old, Version())
        if file.new_path:
            compare(after, file.new_path, "add", Version(), contents.new)
    return found


def _whole_file(rules: list[Rule]) -> list[Rule]:
    return [rule for rule in rules if not rule.spec.pointers]


def _without_fields(rules: list[Rule], path: str, kind: Kind) -> Iterator[BlindSpot]:
    """The rules that would judge fields of an opaque file. An edit may add, modify or delete any field."""
    for rule in rules:
        if rule.spec.pointers and (kind == "modify" or rule.takes(kind)):
            why = f"{rule.name} could not be evaluated, as only YAML, JSON and TOML files have fields"
            yield BlindSpot(path, "", why, rule.spec.reviewers)


def _judge_comments(
    found: Assessment,
    rules: list[Rule],
    path: str,
    kind: Kind,
    changes: Iterable[CommentChange],
    needed: frozenset[str],
    mr: Mapping[str, object],
) -> None:
    """No expression sees a comment, so none can vouch for one. Only `comments: ignore` or a reviewer can."""
    watching = [rule for rule in rules if rule.spec.comments != "ignore" and rule.takes(kind)]
    needed -= {rule.spec.obligation for rule in rules if rule.spec.comments == "ignore"}
    walk = _Walk(found, path, "", Change("", kind, None, None), mr)
    for comment in changes:
        pointer, where = comment.place.pointer, comment.place.label + comment.place.pointer
        concerned = [rule for rule in watching if rule.reaches(pointer)]
        for rule in concerned:
            why = f"a comment changes, and {rule.name} does not say comments: ignore"
            found.blind_spots.append(BlindSpot(path, where, why, rule.spec.reviewers))
            # A rule that objects whatever the values are, as one that freezes a file does, objects here.
            if not (rule.per_field or rule.expression.mentions & {"document", "old_document"}):
                change = Change(pointer, kind, comment.old, comment.new)
                if (result := walk.evaluate(rule, change)) is not True:
                    found.checks.append(Check(rule, path, where, change, result))
        if unproved := needed - {rule.spec.obligation for rule in concerned}:
            why = f"a comment changes, and no rule for {', '.join(sorted(unproved))} says comments: ignore"
            found.blind_spots.append(BlindSpot(path, where, why))


class _Walk:
    """Down the changes of one document, carrying the obligations that no rule above has taken on."""

    def __init__(
        self, found: Assessment, path: str, label: str, root: Change, mr: Mapping[str, object]
    ) -> None:
        self._found, self._path, self._label, self._mr = found, path, label, mr
        self._documents = {} if root.kind == "rename" else {"old_document": root.old, "document": root.new}
        self._opaque = not (root.old or root.new)
        self._bound: dict[Rule, Callable[[Mapping[str, object]], Result]] = {}
        self._constant: dict[tuple[Rule, Kind], Result] = {}

    def visit(self, change: Change, rules: Sequence[Rule], needed: frozenset[str]) -> None:
        pointer, here, settled = change.pointer, needed, []
        for rule in rules:
            if not rule.takes(change.kind):
                continue
            whole = rule.at.fullmatch(pointer)
            if not whole:
                # A subtree that comes or goes gets one answer from a rule that cannot tell its fields apart.
                alike = change.kind != "modify" and not rule.per_field
                if not ((change.own or alike) and rule.within.fullmatch(pointer)):
                    continue
                if alike:
                    settled.append(rule)
            result = self.evaluate(rule, change)
            self._found.checks.append(Check(rule, self._path, self._label + pointer, change, result))
            here -= {rule.spec.obligation}
            if whole or rule in settled:
                needed -= {rule.spec.obligation}
        if change.own:
            self._found.changed = True
            if here:
                self._found.gaps.append(Gap(self._path, self._label + pointer, here))
        onward = [rule for rule in rules if rule not in settled] if settled else rules
        for inner in change.below:
            self.visit(inner, onward, needed)

    def evaluate(self, rule: Rule, change: Change) -> Result:
        if (known := self._constant.get((rule, change.kind))) is not None:
            return known
        mentions = rule.expression.mentions
        for name, node in (("old", change.old), ("new", change.new), *self._documents.items()):
            if name in mentions and self._opaque:
                return f"{name} is unknown, as the file is not compared by field"
            if name in mentions and node and not node.evaluable:
                return f"{name} holds NUL or NaN"
        if "\0" in change.pointer:
            return "the pointer holds NUL"
        if rule not in self._bound:
            documents = {name: node and node.value for name, node in self._documents.items()}
            mr: dict[str, Any] = {name: self._mr[name] for name in rule.expression.selects}
            if "teams" in mr:
                mr["teams"] = rule.expression.spell(mr["teams"])
            self._bound[rule] = rule.expression.bind({"file": self._path, "mr": mr, **documents})
        old, new = change.old and change.old.value, change.new and change.new.value
        result = self._bound[rule]({"old": old, "new": new, "pointer": change.pointer, "kind": change.kind})
        if not rule.per_field:
            self._constant[rule, change.kind] = result
        return result
