"""Evaluating one rule at one place, and the records of what came of it. Pure."""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from forgeonce.policy.applying.reviewers import NOBODY, Reviewers, is_name
from forgeonce.policy.changes.fields import Change
from forgeonce.policy.facts.values import Facts, Place
from forgeonce.policy.language.expression import Evaluate, Expression, RequestFacts, Result
from forgeonce.policy.language.rules import Rule

Variables = Mapping[str, object]


class Situation(Struct, frozen=True):
    """What rules know apart from the change itself."""

    mr: RequestFacts
    facts: Facts
    bound: dict[tuple[object, ...], Evaluate] = {}
    """Expressions that see no document serve every file, since binding one copies its facts."""


class Check(Struct, frozen=True, gc=False):
    """One rule, evaluated at one place."""

    rule: Rule
    path: str
    change: Change
    result: Result
    comments: Mapping[str, str] | None = None
    """Those beside the values, if the rule reads them."""
    reviewers: Reviewers = NOBODY
    """Whose approval would make up for its failure."""
    request: RequestFacts | None = None
    """What a rule on the whole request was shown. It has no path."""

    @property
    def by_line(self) -> bool:
        return self.rule.spec.format == "lines" and self.change.kind != "rename" and not self.opaque

    @property
    def line(self) -> int | None:
        return self.change.new.line if self.change.new and self.change.kind != "rename" else None

    @property
    def opaque(self) -> bool:
        return not (self.change.old or self.change.new)

    def is_binding(self, obligations: Collection[str]) -> bool:
        """Whether its failure withholds approval. A mere comment does so only if it proves an obligation."""
        return self.rule.spec.otherwise != "comment" or self.rule.spec.obligation in obligations


class Obstacle(Struct, frozen=True, gc=False):
    """Something other than a failed check that withholds approval."""

    path: str
    why: str
    pointer: str = ""
    reviewers: Reviewers = NOBODY
    """Whose approval would remove it."""


class Assessment(Struct):
    """What one policy's rules make of one changed file, or of the whole request."""

    checks: list[Check] = []
    gaps: list[Obstacle] = []
    """Changes for which no rule stands to prove some obligation."""
    blind_spots: list[Obstacle] = []
    """Changes that a rule has a say in and cannot see."""
    flaws: list[Obstacle] = []
    """Why the file's fields could not be judged."""
    changed: bool = False
    """There is a change that the request may be approved for, and not only one of layout."""


class Evaluator:
    """Evaluates rules in one document, or with no path, on the whole request."""

    def __init__(self, found: Assessment, situation: Situation, path: str, documents: Variables) -> None:
        self._found, self._situation, self._path = found, situation, path
        self._documents = documents
        self._bound: dict[Expression, Evaluate] = {}

    def result(self, rule: Rule, variables: Variables) -> Result:
        result = self._bind(rule, rule.expression)({**variables, "file": self._path})
        return result if isinstance(result, str) else result is True

    def reviewers(self, rule: Rule, variables: Variables, paths: Sequence[str]) -> Reviewers:
        """With CODEOWNERS, those are the owners of all of `paths`."""
        named = tuple(rule.spec.reviewers)
        if rule.asks_codeowners:
            owners = self._situation.facts.owners
            if unowned := [path for path in paths or ["this change"] if path not in owners]:
                return Reviewers(named, unknown=f"CODEOWNERS names no owner of {unowned[0]}")
            return Reviewers(named, tuple(dict.fromkeys(group for path in paths for group in owners[path])))
        if not rule.reviewers_from:
            return Reviewers(named)
        found = self._bind(rule, rule.reviewers_from)({**variables, "file": self._path})
        if isinstance(found, tuple) and (names := [name for name in found if is_name(name)]):
            return Reviewers(tuple(dict.fromkeys([*named, *names])))
        return Reviewers(named, unknown=found if isinstance(found, str) else "reviewers_from names nobody")

    def _bind(self, rule: Rule, expression: Expression) -> Evaluate:
        """The expression with the variables that are the same all through this document."""
        if expression not in self._bound:
            used = rule.facts_of(expression)
            facts = self._situation.facts.values(used, self._path)
            if isinstance(facts, str):
                # No reviewer makes up for this: it is not known what there would be to review.
                self._found.blind_spots.append(
                    Obstacle(self._path, f"{rule.name} cannot be applied, as {facts}")
                )
                self._bound[expression] = lambda _: facts
            else:
                shared = {} if expression.mentions & {"document", "old_document"} else self._situation.bound
                key = (expression, *(Place.of(fact, self._path) for fact in used))
                if key not in shared:
                    shared[key] = expression.bind(self._situation.mr, {**self._documents, "facts": facts})
                self._bound[expression] = shared[key]
        return self._bound[expression]
