"""Applying one policy's rules to one changed file. Pure: contents in, checks out.

Every change must end in a `Check` for each obligation, or in an `Obstacle`: silence never approves. A rule at
`/*` speaks for `/orders` and all below it. One at `/*/partitions` leaves a gap if `/orders/owner` changes.
"""

from collections.abc import Iterable, Sequence
from functools import partial

from msgspec import Struct

from forgeonce.documents import comments_in, format_of, parse
from forgeonce.documents.tree import Node, Unreadable, scalar
from forgeonce.forges.records import PathChange
from forgeonce.policy.comment_changes import Version, changed_comments
from forgeonce.policy.field_changes import Change, Differ
from forgeonce.policy.language.expression import Evaluate, RequestFacts, Result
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
    formats = {format_of(path) for path in (change.old_path, change.new_path) if path}
    if len(formats) > 1:
        return Contents(flaw="is renamed to another format, so its fields cannot be compared")
    parsed: list[Version] = []
    format = formats.pop()
    for data, where in ((old, "at the merge base"), (new, "at the head")):
        try:
            if format and data is not None:
                parsed.append(Version(parse(data, format), comments_in(data, format)))
            else:
                parsed.append(Version())
        except Unreadable as error:
            return Contents(flaw=f"cannot be read {where}: {error}")
    return Contents(old=parsed[0], new=parsed[1], same=old == new)


class Check(Struct, frozen=True, gc=False):
    """One rule, evaluated at one place."""

    rule: Rule
    path: str
    change: Change
    result: Result

    @property
    def line(self) -> int | None:
        return self.change.new.line if self.change.new and self.change.kind != "rename" else None

    @property
    def opaque(self) -> bool:
        return not (self.change.old or self.change.new)


class Obstacle(Struct, frozen=True, gc=False):
    """Something other than a failed check that withholds approval."""

    path: str
    why: str
    pointer: str = ""
    reviewers: Sequence[str] = ()
    """Whose approval would remove it."""


class Assessment(Struct):
    checks: list[Check] = []
    gaps: list[Obstacle] = []
    """Changes for which no rule stands to prove some obligation."""
    blind_spots: list[Obstacle] = []
    """Changes that a rule has a say in and cannot see."""
    flaws: list[Obstacle] = []
    """Why the file's fields could not be judged."""
    changed: bool = False


def assess(policy: Policy, file: PathChange, contents: Contents, mr: RequestFacts) -> Assessment:
    found = Assessment()
    path = file.new_path or file.old_path or ""
    before, after = policy.rules_for(file.old_path), policy.rules_for(file.new_path)
    edit = partial(_Edit, found, mr, needed=frozenset(policy.obligations))
    if contents.flaw:
        found.flaws.append(Obstacle(path, contents.flaw))
    renamed = file.old_path and file.new_path and file.old_path != file.new_path
    if renamed:
        # A rule that covers only one of the two paths can object to the move, and cannot vouch for it.
        both = [rule for rule in before if rule in after]
        only_one = [rule for rule in policy.rules if (rule in before) != (rule in after)]
        paths = scalar(file.old_path, 1), scalar(path, 1)
        edit(path, "rename", both).judge_whole(*paths)
        edit(path, "rename", only_one, needed=frozenset()).judge_whole(*paths)
    # Fields that move to where other rules hold, or may hold, have not been judged by those.
    alike = before == after and not any("file" in rule.expression.mentions for rule in after)
    if file.old_path and file.new_path and (alike or not renamed):
        edit(path, "modify", after).judge(contents.old, contents.new, same=contents.same)
    else:
        if file.old_path:
            edit(file.old_path, "delete", before).judge(contents.old, Version())
        if file.new_path:
            edit(file.new_path, "add", after).judge(Version(), contents.new)
    return found


class _Edit(Struct, frozen=True):
    """One thing that happens to a file, and the rules that have a say in it. Their answers go to `found`."""

    found: Assessment
    mr: RequestFacts
    path: str
    kind: Kind
    rules: list[Rule]
    needed: frozenset[str]
    """The obligations to prove."""

    def judge(self, old: Version, new: Version, *, same: bool = False) -> None:
        """Field by field if possible, and otherwise as one opaque change."""
        if self.rules and (old.documents or new.documents):
            try:
                self._judge_fields(old, new)
                return
            except Unreadable as error:
                self.found.flaws.append(Obstacle(self.path, f"cannot be compared: {error}"))
        if same:
            return
        self.judge_whole(None, None)
        for rule in self.rules:
            may_apply = self.kind == "modify" or rule.takes(self.kind)  # An edit may add or delete any field.
            if rule.spec.pointers and may_apply and not self.found.flaws:
                why = f"{rule.name} could not be evaluated, as only YAML, JSON and TOML files have fields"
                self.found.blind_spots.append(Obstacle(self.path, why, reviewers=rule.spec.reviewers))

    def judge_whole(self, old: Node | None, new: Node | None) -> None:
        change = Change("", "", self.kind, old, new)
        without_pointers = [rule for rule in self.rules if not rule.spec.pointers]
        _Walk(self, change).visit(change, without_pointers, self.needed)

    def _judge_fields(self, old: Version, new: Version) -> None:
        keys = [key for rule in self.rules for key in rule.keys]
        differ = Differ(keys)
        changes = list(differ.documents(old.documents, new.documents))
        for change in changes:
            _Walk(self, change).visit(change, self.rules, self.needed)
        self.found.flaws += [Obstacle(self.path, problem) for problem in differ.unkeyed]
        if self.kind != "delete":  # A file that is gone leaves nothing for its comments to act on.
            self._judge_comments(changed_comments(old, new, keys, self.kind))
        if not changes:  # Layout is no change, but only in a file that the obligations are meant for.
            self.note_gap("", self.needed - _proved_by(self.rules))

    def _judge_comments(self, changes: Iterable[Change]) -> None:
        """No expression sees a comment, so only `comments: ignore` or a reviewer can vouch for one."""
        watching = [rule for rule in self.rules if rule.spec.comments != "ignore" and rule.takes(self.kind)]
        needed = self.needed - _proved_by(rule for rule in self.rules if rule.spec.comments == "ignore")
        walk = _Walk(self, Change("", "", self.kind, None, None))
        for change in changes:
            concerned = [rule for rule in watching if rule.reaches(change.pointer)]
            for rule in concerned:
                why = f"a comment changes, and {rule.name} does not say comments: ignore"
                self.found.blind_spots.append(Obstacle(self.path, why, change.where, rule.spec.reviewers))
                # A rule that objects whatever the values are, as one that freezes a file does, objects here.
                sees_values = rule.per_field or rule.expression.mentions & {"document", "old_document"}
                if not sees_values and (result := walk.evaluate(rule, change)) is not True:
                    self.found.checks.append(Check(rule, self.path, change, result))
            if unproved := ", ".join(sorted(needed - _proved_by(concerned))):
                why = f"a comment changes, and no rule for {unproved} says comments: ignore"
                self.found.blind_spots.append(Obstacle(self.path, why, change.where))

    def note_gap(self, where: str, unproved: frozenset[str]) -> None:
        if unproved:
            why = f"no rule proves {', '.join(sorted(unproved))}"
            self.found.gaps.append(Obstacle(self.path, why, where))


def _proved_by(rules: Iterable[Rule]) -> set[str | None]:
    return {rule.spec.obligation for rule in rules}


class _Walk:
    """Down the changes of one document, carrying the obligations that no rule above has taken on."""

    def __init__(self, edit: _Edit, root: Change) -> None:
        self._edit = edit
        self._documents = {} if root.kind == "rename" else {"old_document": root.old, "document": root.new}
        self._opaque = not (root.old or root.new)
        self._bound: dict[Rule, Evaluate] = {}
        self._constant: dict[tuple[Rule, Kind], Result] = {}

    def visit(self, change: Change, rules: Sequence[Rule], needed: frozenset[str]) -> None:
        edit, settled = self._edit, []
        needed_here = needed_below = needed
        for rule in rules:
            if not rule.takes(change.kind):
                continue
            whole = rule.at.fullmatch(change.pointer)
            if not whole:
                # A subtree that comes or goes gets one answer from a rule that cannot tell its fields apart.
                alike = change.kind != "modify" and not rule.per_field
                if not ((change.own or alike) and rule.within.fullmatch(change.pointer)):
                    continue
                if alike:
                    settled.append(rule)
            edit.found.checks.append(Check(rule, edit.path, change, self.evaluate(rule, change)))
            needed_here -= {rule.spec.obligation}
            if whole or rule in settled:
                needed_below -= {rule.spec.obligation}
        if change.own:
            edit.found.changed = True
            edit.note_gap(change.where, needed_here)
        onward = [rule for rule in rules if rule not in settled] if settled else rules
        for inner in change.below:
            self.visit(inner, onward, needed_below)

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
            self._bound[rule] = rule.expression.bind(self._edit.mr, {"file": self._edit.path, **documents})
        old, new = change.old and change.old.value, change.new and change.new.value
        result = self._bound[rule]({"old": old, "new": new, "pointer": change.pointer, "kind": change.kind})
        if not rule.per_field:
            self._constant[rule, change.kind] = result
        return result
