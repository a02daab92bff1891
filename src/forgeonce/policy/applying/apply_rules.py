"""Applying one policy's rules to one changed file. Pure: contents in, checks out.

Every change must end in a `Check` for each obligation, or in an `Obstacle`: silence never approves.
"""

from collections.abc import Mapping
from functools import partial

from forgeonce.documents import format_of
from forgeonce.documents.tree import scalar
from forgeonce.forges.records import PathChange
from forgeonce.policy.applying.both_sides import Contents, Reading
from forgeonce.policy.applying.checks import Assessment, Obstacle, Situation
from forgeonce.policy.applying.edits import judge_contents, judge_whole
from forgeonce.policy.applying.walk import Edit, proved_by
from forgeonce.policy.changes.comments import Version
from forgeonce.policy.language.policy_file import FileFormat, Kind
from forgeonce.policy.language.rules import Policy, Rule, may_approve_as

_Views = Mapping[FileFormat | None, list[Rule]]


def assess(policy: Policy, file: PathChange, contents: Contents, situation: Situation) -> Assessment:
    """Judges a rename first, if there is one, and then the contents in each format that a rule reads."""
    found = Assessment()
    path = file.new_path or file.old_path or ""
    before, after = policy.views(file.old_path), policy.views(file.new_path)
    sides = [side for side in (file.old_path, file.new_path) if side]
    of_the_request = proved_by(rule for rule in policy.request_rules if all(map(rule.covers, sides)))
    needed = frozenset(policy.obligations) - of_the_request
    edit = partial(Edit, found, situation)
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
        judge_whole(edit(path, "rename", both, needed), *paths)
        judge_whole(edit(path, "rename", only_one, frozenset()), *paths)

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
            judge_contents(one, old, new, same=contents.same and kind == "modify")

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
    whole = proved_by(rule for rule in views.get(None, ()) if not rule.spec.pointers and rule.takes(kind))
    shares: dict[FileFormat | None, frozenset[str]] = {
        format: (needed & proved_by(rules)) - whole for format, rules in views.items() if format
    }
    # The rest must be asked for somewhere, so that an obligation that no rule names shows as a gap.
    rest = needed.difference(*shares.values())
    asked_in = None if None in views else next(iter(views), None)
    return shares | {asked_in: shares.get(asked_in, frozenset()) | rest}
