"""CEL. The only module that knows the library, and its habits: errors are values, and inputs are copied."""
# ruff: noqa: RUF012 (msgspec copies an empty default for each instance)

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace

from forgeonce.documents.shape import Section
from forgeonce.extras import import_extra
from forgeonce.policy.language.functions import environment
from forgeonce.policy.language.syntax import uses_of

_OF_CHANGE = ("old", "new", "pointer", "kind", "file", "comment", "old_comment")
_OF_DOCUMENT = ("document", "old_document", "mr", "facts")

Result = bool | str
"""Whether the expression holds, or why it could not be evaluated."""
Evaluate = Callable[[Mapping[str, object]], Result | tuple[str, ...]]
"""Gives names only for an expression that was compiled to give them."""


class RequestFacts(Section, frozen=True):
    """The variable `mr`. The defaults are for trying a policy out with no forge."""

    author: str = "author"
    teams: list[str] = []
    source_branch: str = "feature"
    target_branch: str = "main"
    labels: list[str] = []
    title: str = "Change"
    description: str = ""
    files: list[str] | None = None
    additions: int | None = None
    deletions: int | None = None
    """Each of these three is null where it is not known."""


class BadExpression(ValueError):
    pass


@cache
def _library() -> tuple[Any, Any]:
    cel = import_extra("policy", "cel_expr_python.cel")
    types = dict.fromkeys(_OF_CHANGE + _OF_DOCUMENT, cel.Type.DYN)
    types |= dict.fromkeys(("pointer", "kind", "file", "comment", "old_comment"), cel.Type.STRING)
    read = cel.FunctionDecl("_read", [cel.Overload("_read_string", cel.Type.DYN, [cel.Type.STRING])])
    return cel, environment(cel, types, [read])


class Expression:
    """One `require`, or with `gives_names` one `reviewers_from`, compiled. Raises BadExpression."""

    def __init__(self, text: str, *, gives_names: bool = False) -> None:
        _, env = _library()
        self._gives_names = gives_names
        try:
            result = env.compile(text).return_type()
            fitting = ("STRING", "LIST", "DYN") if gives_names else ("BOOL", "DYN")
            if not result.name().startswith(fitting):
                raise BadExpression(f"gives {result.name().lower()}, not {self._wanted}")
            self._uses = uses_of(env.compile(text, disable_check=True).serialize())
            varying = [name for name in _OF_CHANGE if name in self._uses.variables]
            for name in varying:  # See `bind` for why these are fetched through a function.
                text = f"cel.bind({name}, _read('{name}'), {text}\n)"
            self._program = env.compile(text)
        except RuntimeError as error:
            raise BadExpression(_plainly(error)) from None
        known = RequestFacts.__struct_fields__
        if unknown := self._uses.fields.difference(known):
            raise BadExpression(f"mr has no field {min(unknown)!r}; it has {', '.join(known)}")
        self.mentions = frozenset(self._uses.variables)
        """The variables that it uses as a whole."""
        self.selects = frozenset(known if "mr" in self.mentions else self._uses.fields)
        """The fields of `mr` that it may see. No other need be looked up."""
        self.facts = frozenset(self._uses.facts)
        """The facts that it selects by name."""
        self.teams = None if self._uses.any_team else frozenset(self._uses.teams)
        """The teams that it asks about. None if its result may hinge on any team."""

    @property
    def _wanted(self) -> str:
        return "a name or a list of names" if self._gives_names else "true or false"

    def _spell(self, teams: Iterable[str]) -> list[str]:
        """`teams` in the case that the expression writes them in, since no forge tells teams apart by it."""
        spelled: list[str] = []
        for team in teams:
            spelled += sorted(name for name in self._uses.teams if name.lower() == team.lower()) or [team]
        return spelled

    def bind(self, mr: RequestFacts, constants: Mapping[str, object]) -> Evaluate:
        """A function that evaluates the expression for each change in one document.

        The library copies every variable that it is handed. So the document goes in once, here, and each
        change is fetched through a function; otherwise the time would grow with the square of the file.
        """
        cel, env = _library()
        current: dict[str, object] = {}
        read = cel.Function("_read", [cel.Type.STRING], False, current.__getitem__, cel.Type.DYN)
        mr = replace(mr, teams=self._spell(sorted(mr.teams)), labels=sorted(mr.labels))
        data = {name: value for name, value in constants.items() if name in self.mentions or name == "facts"}
        fields = {name: getattr(mr, name) for name in self.selects}
        data["mr"] = known = {name: value for name, value in fields.items() if _is_usable(value)}
        if lacking := sorted(self._uses.fields - known.keys()):
            why = (
                "holds NUL" if fields[lacking[0]] else "is unknown, as the forge did not show the whole diff"
            )
            return lambda _: f"mr.{lacking[0]} {why}"
        activation = env.Activation(data, [read])

        def evaluate(change: Mapping[str, object]) -> Result | tuple[str, ...]:
            current.update(change)
            try:
                result = self._program.eval(activation)
                if result.type() == cel.Type.ERROR:
                    return _plainly(result.value())
                if self._gives_names:
                    names = value if isinstance(value := result.plain_value(), list) else [value]
                    if all(isinstance(name, str) for name in names):
                        return tuple(names)
                elif result.type() == cel.Type.BOOL:
                    return result.value() is True
            except RuntimeError as error:
                return _plainly(error)
            return f"the result is not {self._wanted}"

        return evaluate


def _is_usable(value: object) -> bool:
    return value is not None and not (isinstance(value, str) and "\0" in value)


def _plainly(error: object) -> str:
    first = str(error).partition("\n")[0]
    noise = (
        r"^(?:[A-Z_]+: )+(?:<input>:\d+:\d+: )?| \[[A-Z_]+\]$| \(in container ''\)| for 'Python function.*"
    )
    said = re.sub(noise, "", first)[:200].rstrip(".")
    return re.sub(r"^No matching overloads found : _?(\S+?)_?\((.+)\)$", r"\1 does not apply to (\2)", said)
