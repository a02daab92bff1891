"""Taking rules down the changes of one document, from its root to its fields. Pure.

A rule at `/*` speaks for `/orders` and all below it. One at `/*/partitions` leaves a gap if `/orders/owner`
changes.
"""

from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from forgeonce.documents.tree import Node
from forgeonce.policy.applying.checks import Assessment, Check, Evaluator, Obstacle, Situation
from forgeonce.policy.applying.reviewers import NOBODY, Reviewers
from forgeonce.policy.changes.comments import Comments
from forgeonce.policy.changes.fields import Change
from forgeonce.policy.language.expression import Expression, Result
from forgeonce.policy.language.policy_file import Kind
from forgeonce.policy.language.rules import COMMENTS, Rule


class Edit(Struct, frozen=True):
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

    def whole(self, old: Node | None = None, new: Node | None = None) -> Change:
        """As one change at the file's root. With no sides, its contents are unknown."""
        return Change("", "", self.kind, old, new)

    def note_gap(self, where: str, unproved: frozenset[str]) -> None:
        if unproved:
            why = f"no rule proves {', '.join(sorted(unproved))}"
            self.found.gaps.append(Obstacle(self.path, why, where))


def proved_by(rules: Iterable[Rule]) -> set[str | None]:
    """The obligations that these rules name."""
    return {rule.spec.obligation for rule in rules}


class Walk:
    """Down the changes of one document, carrying the obligations that no rule above has taken on."""

    def __init__(self, edit: Edit, root: Change, comments: Comments | None = None) -> None:
        self._edit, self._comments = edit, comments
        self._shown: set[tuple[Rule, str]] = set()
        """The pointers at which each rule that reads comments has been evaluated."""
        self._documents = {} if root.kind == "rename" else {"old_document": root.old, "document": root.new}
        self._opaque = not (root.old or root.new)
        documents = {name: node and node.value for name, node in self._documents.items()}
        self._evaluator = Evaluator(edit.found, edit.situation, edit.path, documents)
        self._constant: dict[tuple[Rule, Kind], Result] = {}
        """The answers of rules that say the same of every field."""

    def visit(self, change: Change, rules: Sequence[Rule], needed: frozenset[str]) -> None:
        """Check each rule that stands at this change, note what is left unproved, and go on below it.

        `needed` are the obligations that no rule further up has taken on.
        """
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
