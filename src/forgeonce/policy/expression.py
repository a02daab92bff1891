"""CEL. The only module that knows the library, and its habits: errors are values, and inputs are copied."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from forgeonce.policy.extra import optional

_OF_CHANGE = ("old", "new", "pointer", "kind")
_OF_DOCUMENT = ("file", "document", "old_document", "mr")
_OF_REQUEST = ("author", "teams", "source_branch", "target_branch", "labels")
# Quoted text matches too, and gives no field.
_REQUEST_FIELD = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|//.*|(?<![\w.])mr\.\??(\w++)(?!\()""")

Result = bool | str
"""Whether the expression holds, or why it could not be evaluated."""


class BadExpression(ValueError):
    pass


@cache
def _library() -> tuple[Any, Any]:
    cel = optional("cel_expr_python.cel")
    types = dict.fromkeys(_OF_CHANGE + _OF_DOCUMENT, cel.Type.DYN)
    types |= dict.fromkeys(("pointer", "kind", "file"), cel.Type.STRING)
    names = ("Bindings", "Optional", "Strings")
    extensions = [getattr(optional(f"cel_expr_python.ext.ext_{n.lower()}"), f"Ext{n}")() for n in names]
    read = cel.FunctionDecl("_read", [cel.Overload("_read_string", cel.Type.DYN, [cel.Type.STRING])])
    return cel, cel.NewEnv(variables=types, extensions=extensions, functions=[read])


class Expression:
    def __init__(self, text: str) -> None:
        cel, env = _library()
        self.mentions = frozenset(re.findall(r"\w+", text))
        """Every word in the text, so at least the variables that it uses."""
        self.selects = frozenset(re.findall(r"""(?:\.\??\s*|\[\??\s*['"])(\w+)""", text))
        """Fields that it names outright. It is shown no other field of `mr`, so none need be looked up."""
        for field in filter(None, _REQUEST_FIELD.findall(text)):
            if field not in _OF_REQUEST:
                raise BadExpression(f"mr has no field {field!r}; it has {', '.join(_OF_REQUEST)}")
        self._varying = [name for name in _OF_CHANGE if name in self.mentions]
        try:
            result = env.compile(text).return_type()
            if result not in (cel.Type.BOOL, cel.Type.DYN):
                raise BadExpression(f"gives {result.name().lower()}, not true or false")
            for name in self._varying:
                text = f"cel.bind({name}, _read('{name}'), {text}\n)"
            self._program = env.compile(text)
        except RuntimeError as error:
            raise BadExpression(_plainly(error)) from None

    def bind(self, constants: Mapping[str, object]) -> Callable[[Mapping[str, object]], Result]:
        """A function that evaluates the expression for each change in one document.

        The library copies every variable that it is handed. So the document goes in once, here, and each
        change is fetched through a function; otherwise the time would grow with the square of the file.
        """
        cel, env = _library()
        current: dict[str, object] = {}
        read = cel.Function("_read", [cel.Type.STRING], False, current.__getitem__, cel.Type.DYN)
        data = {name: value for name, value in constants.items() if name in self.mentions}
        activation = env.Activation(data, [read])

        def evaluate(change: Mapping[str, object]) -> Result:
            current.update(change)
            try:
                result = self._program.eval(activation)
                if result.type() == cel.Type.BOOL:
                    return result.value() is True
                if result.type() == cel.Type.ERROR:
                    return _plainly(result.value())
            except RuntimeError as error:
                return _plainly(error)
            return "the result is not true or false"

        return evaluate


def _plainly(error: object) -> str:
    first = str(error).partition("\n")[0]
    noise = (
        r"^(?:[A-Z_]+: )+(?:<input>:\d+:\d+: )?| \[[A-Z_]+\]$| \(in container ''\)| for 'Python function.*"
    )
    said = re.sub(noise, "", first)[:200].rstrip(".")
    return re.sub(r"^No matching overloads found : _?(\S+?)_?\((.+)\)$", r"\1 does not apply to (\2)", said)
