"""Judging one edit to a file: by its fields and comments, by its lines, or as a whole. Pure."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from forgeonce.documents.tree import Node, Unreadable
from forgeonce.policy.applying.checks import Check, Obstacle
from forgeonce.policy.applying.reviewers import Reviewers
from forgeonce.policy.applying.walk import Edit, Walk, proved_by
from forgeonce.policy.changes.comments import CommentChange, Comments, Version
from forgeonce.policy.changes.fields import Change, Differ
from forgeonce.policy.changes.lines import Lines, changed_lines
from forgeonce.policy.language.rules import Rule


def judge_contents(edit: Edit, old: Version | Lines, new: Version | Lines, *, same: bool) -> None:
    """Field by field or line by line if possible, and otherwise as one opaque change."""
    try:
        if isinstance(old, Lines) or isinstance(new, Lines):
            old_lines, new_lines = (side if isinstance(side, Lines) else None for side in (old, new))
            if _judge_lines(edit, old_lines, new_lines):
                return
        elif old.documents or new.documents:
            _judge_fields(edit, old, new)
            return
    except Unreadable as error:
        edit.found.flaws.append(Obstacle(edit.path, f"cannot be compared: {error}"))
    if same:
        return
    judge_whole(edit, None, None)
    for rule in edit.rules:
        may_apply = edit.kind == "modify" or rule.takes(edit.kind)  # An edit may add or delete any field.
        if rule.spec.pointers and may_apply and not edit.found.flaws:
            why = f"{rule.name} could not be evaluated, as neither it nor the file's suffix names a format"
            edit.found.blind_spots.append(Obstacle(edit.path, why, reviewers=_blind_reviewers(edit, rule)))


def _blind_reviewers(edit: Edit, rule: Rule) -> Reviewers:
    """Who stands in for a rule where it sees no values."""
    change = edit.whole()
    return Walk(edit, change).reviewers(rule, change)


def judge_whole(edit: Edit, old: Node | None, new: Node | None) -> None:
    change = edit.whole(old, new)
    without_pointers = [rule for rule in edit.rules if not rule.spec.pointers]
    Walk(edit, change).visit(change, without_pointers, edit.needed)


def _judge_lines(edit: Edit, old: Lines | None, new: Lines | None) -> bool:
    """False for an empty file that comes or goes, which has no line to show for it."""
    found = changed_lines(old or Lines(), new or Lines())
    before, after = (None if side is None else side.document() for side in (old, new))
    walk = Walk(edit, edit.whole(before, after))
    for change in found.changes:
        walk.visit(change, edit.rules, edit.needed)
    for what in dict.fromkeys(found.unseen):
        edit.found.blind_spots.append(Obstacle(edit.path, f"{what}, which no rule can see"))
    if not found.changes:
        edit.note_gap("", edit.needed - proved_by(edit.rules))
    return bool(found.changes) or edit.kind == "modify"


def _judge_fields(edit: Edit, old: Version, new: Version) -> None:
    keys = [key for rule in edit.rules for key in rule.keys]
    differ = Differ(keys)
    changes = {change.label: change for change in differ.documents(old.documents, new.documents)}
    comments = Comments(old, new, keys) if old.comments or new.comments else None
    walks = {label: Walk(edit, change, comments) for label, change in changes.items()}
    for label, change in changes.items():
        walks[label].visit(change, edit.rules, edit.needed)
    edit.found.flaws += [Obstacle(edit.path, problem) for problem in differ.unkeyed]
    # A file that is gone leaves nothing for its comments to act on.
    if comments and edit.kind != "delete":
        for pair in Differ(keys).pairs(old.documents, new.documents):
            root = Change(pair.label, "", "modify", pair.old, pair.new)
            walks.setdefault(pair.label, Walk(edit, root, comments))
        _judge_comments(edit, comments.changes(edit.kind), walks)
    if not changes:  # Layout is no change, but only in a file that the obligations are meant for.
        edit.note_gap("", edit.needed - proved_by(edit.rules))


def _judge_comments(edit: Edit, changes: Iterable[CommentChange], walks: Mapping[str, Walk]) -> None:
    """Only a rule that reads a comment, one with `comments: ignore` or a reviewer can vouch for it."""
    watching = [rule for rule in edit.rules if rule.spec.comments != "ignore" and rule.takes(edit.kind)]
    needed = edit.needed - proved_by(rule for rule in edit.rules if rule.spec.comments == "ignore")
    blind = Walk(edit, edit.whole())
    for each in changes:
        change = each.texts
        readers = walks[each.field.label].show_comment(each.field) if each.field else []
        concerned = [rule for rule in watching if rule.reaches(change.pointer)]
        for rule in concerned:
            if rule in readers and each.only_beside:
                continue
            reviewers = (walks.get(change.label) or blind).reviewers(rule, _values_at(each))
            why = f"a comment changes, and {rule.name} does not say comments: ignore"
            edit.found.blind_spots.append(Obstacle(edit.path, why, change.where, reviewers))
            # A rule that objects whatever the values are, as one that freezes a file does, objects here.
            sees_values = rule.per_field or rule.expression.mentions & {"document", "old_document"}
            if not sees_values and (result := blind.evaluate(rule, change)) is not True:
                edit.found.checks.append(Check(rule, edit.path, change, result, reviewers=reviewers))
        vouching = [*concerned, *readers] if each.only_beside else concerned
        if unproved := ", ".join(sorted(needed - proved_by(vouching))):
            why = f"a comment changes, and no rule for {unproved} says comments: ignore"
            edit.found.blind_spots.append(Obstacle(edit.path, why, change.where))


def _values_at(comment: CommentChange) -> Change:
    """The comments' text must not pass for the values."""
    return comment.field or replace(comment.texts, old=None, new=None)
