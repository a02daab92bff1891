"""Applying one policy's rules to one changed file. Pure: contents in, checks out.

Every change must end in a `Check` for each obligation, or in an `Obstacle`: silence never approves. A rule at
`/*` speaks for `/orders` and all below it. One at `/*/partitions` leaves a gap if `/orders/owner` changes.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from forgeonce.documents import comments_in, format_of, parse
from forgeonce.documents.tree import Node, Unreadable, scalar
from forgeonce.forges.records import PathChange
from forgeonce.policy.applying.checks import Assessment, Check, Evaluator, Obstacle, Situation
from forgeonce.policy.applying.reviewers import NOBODY, Reviewers
from forgeonce.policy.changes.comments import CommentChange, Comments, Version
from forgeonce.policy.changes.fields import Change, Differ
from forgeonce.policy.changes.lines import Lines, changed_lines, read_lines
from forgeonce.policy.language.expression import Expression, Result
from forgeonce.policy.language.policy_file import FileFormat, Kind
from forgeonce.policy.language.rules import COMMENTS, Policy, Rule, may_approve_as

_Views = Mapping[FileFormat | None, list[Rule]]


class Reading(Struct, frozen=True):
    """A changed file in one format. A side that does not exist is empty."""

    old: Version | Lines = Version()
    new: Version | Lines = Version()
    flaw: str | None = None
    """Why it cannot be read so."""


class Contents(Struct, frozen=True):
    """What is known of a changed file."""

    readings: Mapping[FileFormat | None, Reading] = {}
    same: bool = False
    """The bytes are known to be equal."""
    flaw: str | None = None
    """Why the file can never be approved."""


def read_contents(formats: Iterable[FileFormat], old: bytes | None, new: bytes | None) -> Contents:
    return Contents({format: _read(format, old, new) for format in formats}, same=old == new)


def _read(format: FileFormat, old: bytes | None, new: bytes | None) -> Reading:
    sides: list[Version | Lines] = []
    for data, where in ((old, "at the merge base"), (new, "at the head")):
        try:
            if data is None:
                sides.append(Version())
            elif format == "lines":
                sides.append(read_lines(data))
            else:
                sides.append(Version(parse(data, format), comments_in(data, format)))
        except Unreadable as error:
            return Reading(flaw=f"cannot be read {where}: {error}")
    return Reading(old=sides[0], new=sides[1])


def assess(policy: Policy, file: PathChange, contents: Contents, situation: Situation) -> Assessment:
    """Judges a rename first, if there is one, and then the contents in each format that a rule reads."""
    found = Assessment()
    path = file.new_path or file.old_path or ""
    before, after = policy.views(file.old_path), policy.views(file.new_path)
    sides = [side for side in (file.old_path, file.new_path) if side]
    of_the_request = _proved_by(rule for rule in policy.request_rules if all(map(rule.covers, sides)))
    needed = frozenset(policy.obligations) - of_the_request
    edit = partial(_Edit, found, situation)
    renamed = file.old_path and file.new_path and file.old_path != file.new_path
    if renamed and _changes_format(file, before, after):
        contents = Contents(
            flaw=contents.flaw or "is renamed to another format, so its fields cannot be compared"
        )
    flaws = [contents.flaw, *(contents.readings.get(format, Reading()).flaw for format in before | after)]
    found.flaws += [Obstacle(path, flaw) for flaw in flaws if flaw]
    if renamed:
        # A rule that covers only one of the two paths can object to the move, and cannot vouch for it.
        from_rules, to_rules = policy.rules_for(file.old_path), policy.rules_for(file.new_path)
        both = [rule for rule in from_rules if rule in to_rules]
        only_one = [rule for rule in policy.rules if (rule in from_rules) != (rule in to_rules)]
        paths = scalar(file.old_path, 1), scalar(path, 1)
        edit(path, "rename", both, needed).judge_whole(*paths)
        edit(path, "rename", only_one, frozenset()).judge_whole(*paths)

    def judge(path: str, kind: Kind, views: _Views) -> None:
        for format, share in _shares(views, kind, needed).items():
            if share and not may_approve_as(format, views.get(format, ())):
                why = f"to approve {format}, a rule must name its suffix in paths or give format: {format}"
                found.blind_spots.append(Obstacle(path, why))
            reading = contents.readings.get(format, Reading())
            old, new = (
                Version() if kind == "add" else reading.old,
                Version() if kind == "delete" else reading.new,
            )
            # A further format in which rules only object gives nothing to approve.
            one = edit(path, kind, views.get(format, []), share, vouches=bool(share) or not needed)
            one.judge(old, new, same=contents.same and kind == "modify")

    # Fields that move to where other rules hold, or may hold, have not been judged by those.
    alike = before == after and not any(rule.uses_path for rules in after.values() for rule in rules)
    if file.old_path and file.new_path and (alike or not renamed):
        judge(path, "modify", after)
    else:
        if file.old_path:
            judge(file.old_path, "delete", before)
        if file.new_path:
            judge(file.new_path, "add", after)
    return found


def _changes_format(file: PathChange, before: _Views, after: _Views) -> bool:
    """Whether rules go by a suffix that the rename changes, as from `.json` to `.yaml`."""
    views = (*before.items(), *after.items())
    by_suffix = any(format and not rule.spec.format for format, rules in views for rule in rules)
    return by_suffix and format_of(file.old_path or "") != format_of(file.new_path or "")


def _shares(views: _Views, kind: Kind, needed: frozenset[str]) -> dict[FileFormat | None, frozenset[str]]:
    """The obligations to prove in each format. One is proved in every format whose rules name it.

    An edit may be nothing in one format and a change in another, so no format speaks for another. Only a rule
    that takes the file as one opaque change speaks for all of it.
    """
    whole = _proved_by(rule for rule in views.get(None, ()) if not rule.spec.pointers and rule.takes(kind))
    shares: dict[FileFormat | None, frozenset[str]] = {
        format: (needed & _proved_by(rules)) - whole for format, rules in views.items() if format
    }
    # The rest must be asked for somewhere, so that an obligation that no rule names shows as a gap.
    rest = needed.difference(*shares.values())
    asked_in = None if None in views else next(iter(views), None)
    return shares | {asked_in: shares.get(asked_in, frozenset()) | rest}


class _Edit(Struct, frozen=True):
    """One thing that happens to a file, and the rules that have a say in it. Their answers go to `found`."""

    found: Assessment
    situation: Situation
    path: str
    kind: Kind
    rules: list[Rule]
    needed: frozenset[str]
    """The obligations to prove."""
    vouches: bool = True
    """Whether a change found here counts as one that the request may be approved for."""

    def judge(self, old: Version | Lines, new: Version | Lines, *, same: bool) -> None:
        """Field by field or line by line if possible, and otherwise as one opaque change."""
        try:
            if isinstance(old, Lines) or isinstance(new, Lines):
                old_lines, new_lines = (side if isinstance(side, Lines) else None for side in (old, new))
                if self._judge_lines(old_lines, new_lines):
                    return
            elif old.documents or new.documents:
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
                why = (
                    f"{rule.name} could not be evaluated, as neither it nor the file's suffix names a format"
                )
                self.found.blind_spots.append(Obstacle(self.path, why, reviewers=self._blind_reviewers(rule)))

    def _blind_reviewers(self, rule: Rule) -> Reviewers:
        """Who stands in for a rule where it sees no values."""
        change = Change("", "", self.kind, None, None)
        return _Walk(self, change).reviewers(rule, change)

    def judge_whole(self, old: Node | None, new: Node | None) -> None:
        change = Change("", "", self.kind, old, new)
        without_pointers = [rule for rule in self.rules if not rule.spec.pointers]
        _Walk(self, change).visit(change, without_pointers, self.needed)

    def _judge_lines(self, old: Lines | None, new: Lines | None) -> bool:
        """False for an empty file that comes or goes, which has no line to show for it."""
        found = changed_lines(old or Lines(), new or Lines())
        before, after = (None if side is None else side.document() for side in (old, new))
        walk = _Walk(self, Change("", "", self.kind, before, after))
        for change in found.changes:
            walk.visit(change, self.rules, self.needed)
        for what in dict.fromkeys(found.unseen):
            self.found.blind_spots.append(Obstacle(self.path, f"{what}, which no rule can see"))
        if not found.changes:
            self.note_gap("", self.needed - _proved_by(self.rules))
        return bool(found.changes) or self.kind == "modify"

    def _judge_fields(self, old: Version, new: Version) -> None:
        keys = [key for rule in self.rules for key in rule.keys]
        differ = Differ(keys)
        changes = {change.label: change for change in differ.documents(old.documents, new.documents)}
        comments = Comments(old, new, keys) if old.comments or new.comments else None
        walks = {label: _Walk(self, change, comments) for label, change in changes.items()}
        for label, change in changes.items():
            walks[label].visit(change, self.rules, self.needed)
        self.found.flaws += [Obstacle(self.path, problem) for problem in differ.unkeyed]
        # A file that is gone leaves nothing for its comments to act on.
        if comments and self.kind != "delete":
            for pair in Differ(keys).pairs(old.documents, new.documents):
                root = Change(pair.label, "", "modify", pair.old, pair.new)
                walks.setdefault(pair.label, _Walk(self, root, comments))
            self._judge_comments(comments.changes(self.kind), walks)
        if not changes:  # Layout is no change, but only in a file that the obligations are meant for.
            self.note_gap("", self.needed - _proved_by(self.rules))

    def _judge_comments(self, changes: Iterable[CommentChange], walks: Mapping[str, "_Walk"]) -> None:
        """Only a rule that reads a comment, one with `comments: ignore` or a reviewer can vouch for it."""
        watching = [rule for rule in self.rules if rule.spec.comments != "ignore" and rule.takes(self.kind)]
        needed = self.needed - _proved_by(rule for rule in self.rules if rule.spec.comments == "ignore")
        blind = _Walk(self, Change("", "", self.kind, None, None))
        for each in changes:
            change = each.texts
            readers = walks[each.field.label].show_comment(each.field) if each.field else []
            concerned = [rule for rule in watching if rule.reaches(change.pointer)]
            for rule in concerned:
                if rule in readers and each.only_beside:
                    continue
                reviewers = (walks.get(change.label) or blind).reviewers(rule, _values_at(each))
                why = f"a comment changes, and {rule.name} does not say comments: ignore"
                self.found.blind_spots.append(Obstacle(self.path, why, change.where, reviewers))
                # A rule that objects whatever the values are, as one that freezes a file does, objects here.
                sees_values = rule.per_field or rule.expression.mentions & {"document", "old_document"}
                if not sees_values and (result := blind.evaluate(rule, change)) is not True:
                    self.found.checks.append(Check(rule, self.path, change, result, reviewers=reviewers))
            vouching = [*concerned, *readers] if each.only_beside else concerned
            if unproved := ", ".join(sorted(needed - _proved_by(vouching))):
                why = f"a comment changes, and no rule for {unproved} says comments: ignore"
                self.found.blind_spots.append(Obstacle(self.path, why, change.where))

    def note_gap(self, where: str, unproved: frozenset[str]) -> None:
        if unproved:
            why = f"no rule proves {', '.join(sorted(unproved))}"
            self.found.gaps.append(Obstacle(self.path, why, where))


def _values_at(comment: CommentChange) -> Change:
    """The comments' text must not pass for the values."""
    return comment.field or replace(comment.texts, old=None, new=None)


def _proved_by(rules: Iterable[Rule]) -> set[str | None]:
    return {rule.spec.obligation for rule in rules}


class _Walk:
    """Down the changes of one document, carrying the obligations that no rule above has taken on."""

    def __init__(self, edit: _Edit, root: Change, comments: Comments | None = None) -> None:
        self._edit, self._comments = edit, comments
        self._shown: set[tuple[Rule, str]] = set()
        """The pointers at which each rule that reads comments has been evaluated."""
        self._documents = {} if root.kind == "rename" else {"old_document": root.old, "document": root.new}
        self._opaque = not (root.old or root.new)
        documents = {name: node and node.value for name, node in self._documents.items()}
        self._evaluator = Evaluator(edit.found, edit.situation, edit.path, documents)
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
            self._check(rule, change)
            needed_here -= {rule.spec.obligation}
            if whole or rule in settled:
                needed_below -= {rule.spec.obligation}
        if change.own:
            edit.found.changed |= edit.vouches
            edit.note_gap(change.where, needed_here)
        onward = [rule for rule in rules if rule not in settled] if settled else rules
        for inner in change.below:
            self.visit(inner, onward, needed_below)

    def show_comment(self, field: Change) -> list[Rule]:
        """The rules that read this field's new comment. Each is asked, even if the value is as it was."""
        edit = self._edit
        readers = [
            rule
            for rule in edit.rules
            if "comment" in rule.expression.mentions
            and rule.takes(field.kind)
            and rule.stands_at(field.pointer)
        ]
        for rule in readers:
            edit.found.changed |= edit.vouches
            if (rule, field.pointer) not in self._shown:
                self._check(rule, field)
        return readers

    def _check(self, rule: Rule, change: Change) -> None:
        comments = None
        if rule.reads_comments:
            comments = self._comments.beside(change) if self._comments else dict.fromkeys(COMMENTS, "")
            self._shown.add((rule, change.pointer))
        result = self.evaluate(rule, change, comments)
        reviewers = NOBODY if result is True else self.reviewers(rule, change, comments)
        self._edit.found.checks.append(Check(rule, self._edit.path, change, result, comments, reviewers))

    def evaluate(self, rule: Rule, change: Change, comments: Mapping[str, str] | None = None) -> Result:
        if (known := self._constant.get((rule, change.kind))) is not None:
            return known
        variables = self._variables(rule.expression, change, comments)
        result = variables if isinstance(variables, str) else self._evaluator.result(rule, variables)
        if not rule.per_field:
            self._constant[rule, change.kind] = result
        return result

    def reviewers(self, rule: Rule, change: Change, comments: Mapping[str, str] | None = None) -> Reviewers:
        variables = self._variables(rule.reviewers_from, change, comments) if rule.reviewers_from else {}
        if isinstance(variables, str):
            return Reviewers(tuple(rule.spec.reviewers), unknown=variables)
        return self._evaluator.reviewers(rule, variables, [self._edit.path])

    def _variables(
        self, expression: Expression, change: Change, comments: Mapping[str, str] | None
    ) -> dict[str, object] | str:
        """Those that describe the place, or why the expression cannot be shown them."""
        for name, node in (("old", change.old), ("new", change.new), *self._documents.items()):
            if name in expression.mentions and self._opaque:
                return f"{name} is unknown, as the file is not compared by field"
            if name in expression.mentions and node and not node.evaluable:
                return f"{name} holds NUL, NaN or an HCL expression that is not a literal"
        if expression.mentions & COMMENTS and (self._opaque or comments is None):
            return "the comment is unknown, as the file is not compared by field"
        for name, text in (("pointer", change.pointer), *(comments or {}).items()):
            if "\0" in text:
                return f"the {name} holds NUL"
        old, new = change.old and change.old.value, change.new and change.new.value
        return {"old": old, "new": new, "pointer": change.pointer, "kind": change.kind, **(comments or {})}
