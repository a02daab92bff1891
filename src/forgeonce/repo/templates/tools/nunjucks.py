"""Renders Backstage's Nunjucks, in Jinja's sandbox.

Nunjucks is Jinja for JavaScript, so the two share their tags and most filters. What differs is here: a few
spellings, how values print and add, what is true, and JavaScript's methods.
https://mozilla.github.io/nunjucks/templating.html
"""

import json
import math
import operator
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, quote, urlsplit

from jinja2 import ChainableUndefined, Undefined, nodes
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

_STRING = r""""(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'"""
_REGEX = r"(?<![\w.])r/(?P<pattern>(?:\\.|[^/\\])*+)/(?P<flags>[gimy]*)"
_TOKEN = re.compile(rf"{_STRING}|{_REGEX}|(?<![\w.])(?:null|elseif)\b|[=!]==", re.S)
_SPELLINGS = {"null": "none", "elseif": "elif", "===": "== _strictly ==", "!==": "!= _strictly !="}
"""Jinja has no `===`. It becomes a chain of two comparisons, which `_JavaScript` knows by its middle."""
_RELATIONS = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lt": operator.lt,
    "lteq": operator.le,
    "gt": operator.gt,
    "gteq": operator.ge,
}
_ONLY_BACKSTAGE_KNOWS = {"steps", "secrets", "user", "environment", "context"}
_VERBATIM = r"\{%-?\s*(?P<kind>raw|verbatim)\s*-?%\}(?P<text>.*?)\{%-?\s*end(?P=kind)\s*-?%\}"


class _Array(list[Any]):
    def __bool__(self) -> bool:
        return True


class _Object(dict[str, Any]):
    def __bool__(self) -> bool:
        return True


class _Regex:
    def __init__(self, pattern: str, flags: str) -> None:
        modes = re.A | (re.I if "i" in flags else 0) | (re.M if "m" in flags else 0)
        self._compiled, self._count = re.compile(pattern, modes), 0 if "g" in flags else 1

    def test(self, value: object) -> bool:
        return bool(self._compiled.search(text(value)))

    def replace(self, value: str, new: str) -> str:
        def expand(found: re.Match[str]) -> str:
            return re.sub(r"\$([1-9&])", lambda group: found[int(group[1].replace("&", "0"))] or "", new)

        return self._compiled.sub(expand, value, self._count)


def _lifted(value: Any) -> Any:
    """In JavaScript an empty array or object is true."""
    if type(value) is list:
        return _Array(value)
    return _Object(value) if type(value) is dict else value


def _is_absent(value: object) -> bool:
    return value is None or isinstance(value, Undefined)


def text(value: object) -> str:
    if _is_absent(value):
        return ""
    if isinstance(value, str):
        return value
    if isinstance(value, dict):
        return "[object Object]"
    if isinstance(value, list | tuple | range | Iterator):
        return ",".join(map(text, value))
    return json.dumps(plain(value))


def plain(value: Any) -> Any:
    """What JSON keeps of a value."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if not isinstance(item, Undefined)}
    if isinstance(value, list | tuple | range | Iterator):
        return list(map(plain, value))
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if _is_absent(value) else value


def _dump(value: object, spaces: int | None = None) -> object:
    if isinstance(value, Undefined):
        return value
    separators = (",", ": " if spaces else ":")
    return json.dumps(plain(value), ensure_ascii=False, indent=spaces or None, separators=separators)


def _replace(value: Any, old: Any, new: object, most: int = -1) -> object:
    if _is_absent(value):
        return value
    if isinstance(old, _Regex):
        return old.replace(text(value), text(new))
    return text(value).replace(text(old), text(new), most)


def _indent(value: object, width: int = 4, first: bool = False) -> str:
    indented = text(value).replace("\n", "\n" + " " * width)
    return " " * width + indented if first and indented else indented


def _round(value: float, digits: int = 0, method: str = "") -> float:
    whole = {"ceil": math.ceil, "floor": math.floor}.get(method, lambda number: math.floor(number + 0.5))
    return float(whole(value * 10**digits) / 10**digits)


def _truncate(value: object, length: int = 255, within_words: bool = False, end: str = "...") -> str:
    if len(whole := text(value)) <= length:
        return whole
    last_space = -1 if within_words else whole.rfind(" ", 0, length + 1)
    return whole[: length if last_space < 0 else last_space] + end


def _repository(url: str) -> dict[str, str]:
    """Backstage spells a repository as `HOST?owner=OWNER&repo=NAME`."""
    parts = urlsplit(f"https://{url}")
    fields = dict(parse_qsl(parts.query))
    if not fields.keys() & {"repo", "project"}:
        raise ValueError(f"{text(url)!r} is not of the form HOST?owner=OWNER&repo=NAME")
    names = ("owner", "repo", "organization", "workspace", "project")
    return {"host": parts.netloc} | {name: fields[name] for name in names if name in fields}


def _entity(reference: str, defaults: dict[str, str] | None = None) -> dict[str, str]:
    """An entity is named as `KIND:NAMESPACE/NAME`, of which the first two may be left out."""
    found = re.fullmatch(r"(?:([^:/]+):)?(?:([^/]+)/)?(.+)", text(reference))
    kind = found and (found[1] or (defaults or {}).get("defaultKind"))
    if not (found and kind):
        raise ValueError(f"{text(reference)!r} is not of the form KIND:NAMESPACE/NAME")
    namespace = found[2] or (defaults or {}).get("defaultNamespace", "default")
    return {"kind": kind, "namespace": namespace, "name": found[3]}


def _pick(value: Any, path: str) -> object:
    for key in re.findall(r"[^.\[\]]+", path):
        value = _member(value, int(key) if isinstance(value, list) and key.isdigit() else key)
    return value


_FILTERS: dict[str, Callable[..., object]] = {
    "dump": _dump,
    "jsonify": _dump,
    "replace": _replace,
    "indent": _indent,
    "round": _round,
    "truncate": _truncate,
    "string": text,
    "safe": text,
    "upper": lambda value: text(value).upper(),
    "lower": lambda value: text(value).lower(),
    "capitalize": lambda value: text(value).capitalize(),
    "title": lambda value: " ".join(word.capitalize() for word in text(value).split(" ")),
    "trim": lambda value: text(value).strip(),
    "urlencode": lambda value: quote(text(value), safe="!'()*"),
    "length": lambda value: 0 if _is_absent(value) else len(value),
    "reverse": lambda value: value[::-1],
    "join": lambda items, between="", key=None: between.join(
        text(item if key is None else _member(item, key)) for item in items or ()
    ),
    "parseRepoUrl": _repository,
    "parseEntityRef": _entity,
    "projectSlug": lambda url: "{owner}/{repo}".format_map(_repository(url)),
    "pick": _pick,
}
_METHODS: dict[str, Callable[..., object]] = {
    "toLowerCase": str.lower,
    "toUpperCase": str.upper,
    "trim": str.strip,
    "startsWith": str.startswith,
    "endsWith": str.endswith,
    "toString": text,
    "replace": partial(_replace, most=1),
    "replaceAll": _replace,
    "split": lambda value, between: _Array(value.split(between) if between else value),
    "charAt": lambda value, index: value[index : index + 1],
    "includes": lambda value, part: part in value,
    "indexOf": lambda value, part: value.index(part) if part in value else -1,
    "slice": lambda value, start=0, end=None: value[start:end],
    "substring": lambda value, start=0, end=None: value[max(start, 0) : end],
    "join": lambda items, between=",": between.join(map(text, items)),
    "concat": lambda value, more: value + more,
    "push": list.append,
    "pop": list.pop,
}


def _member(value: Any, key: Any) -> Any:
    if isinstance(value, dict):
        return _lifted(value.get(text(key), ChainableUndefined(name=key)))
    if isinstance(value, str | list | tuple):
        if key == "length":
            return len(value)
        if key in _METHODS:
            return partial(_METHODS[key], value)
        if isinstance(key, int) and 0 <= key < len(value):
            return _lifted(value[key])
    return ChainableUndefined(name=key)


def _pairs(value: Any) -> object:
    return value.items() if isinstance(value, dict) else value or ()


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, Undefined) else float(value or 0)
    except (TypeError, ValueError):
        return math.nan


def _compare(left: Any, relation: str, right: Any, strictly: bool) -> bool:
    if relation == "ne":
        return not _compare(left, "eq", right, strictly)
    if relation == "eq" and strictly:
        return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)
    if relation == "eq" and (_is_absent(left) or _is_absent(right)):
        return _is_absent(left) and _is_absent(right)
    if not (isinstance(left, str) and isinstance(right, str)):
        left, right = _number(left), _number(right)
    return bool(_RELATIONS[relation](left, right))


class _JavaScript(NodeTransformer):
    """Hands loops, comparisons and `~` to filters that behave as JavaScript does."""

    def visit_For(self, loop: nodes.For) -> nodes.Node:
        assert isinstance(loop.iter, nodes.Expr)
        loop.iter = _filtered(loop.iter, "_pairs" if isinstance(loop.target, nodes.Tuple) else "_items")
        return self.generic_visit(loop)

    def visit_Concat(self, joined: nodes.Concat) -> nodes.Node:
        self.generic_visit(joined)
        return _filtered(nodes.List(joined.nodes, lineno=joined.lineno), "join")

    def visit_Compare(self, comparison: nodes.Compare) -> nodes.Node:
        self.generic_visit(comparison)
        first, last = comparison.ops[0], comparison.ops[-1]
        strictly = isinstance(first.expr, nodes.Name) and first.expr.name == "_strictly"
        if last.op not in _RELATIONS or len(comparison.ops) > (2 if strictly else 1):
            return comparison
        return _filtered(comparison.expr, "_compare", nodes.Const(last.op), last.expr, nodes.Const(strictly))


def _filtered(value: nodes.Expr, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(value, name, list(arguments), [], None, None, lineno=value.lineno)


class Nunjucks(SandboxedEnvironment):
    """`like_cookiecutter` is the step's `cookiecutterCompat`: plain `{{ }}`, and Python's methods."""

    intercepted_binops = frozenset("+")

    def __init__(self, *, like_cookiecutter: bool = False, **options: Any) -> None:
        opening = "{{" if like_cookiecutter else "${{"
        super().__init__(
            variable_start_string=opening,
            undefined=ChainableUndefined,
            keep_trailing_newline=True,
            finalize=text,
            **options,
        )
        self._like_cookiecutter = like_cookiecutter
        inside = rf"(?:{_STRING}|[^'\"])*?"
        self._tags = re.compile(
            rf"{_VERBATIM}|\{{#.*?#\}}|{re.escape(opening)}{inside}\}}\}}|\{{%{inside}%\}}", re.S
        )
        self.filters.update(_FILTERS, _compare=_compare, _pairs=_pairs, _items=lambda value: value or ())
        self.globals.update(_regex=_Regex, undefined=ChainableUndefined())
        self.tests.update(truthy=lambda value: bool(value), falsy=lambda value: not value)

    def getattr(self, obj: Any, attribute: Any) -> Any:
        if not isinstance(obj, dict | str | list | tuple):
            return super().getattr(obj, attribute)
        found = _member(obj, attribute)
        if self._like_cookiecutter and isinstance(attribute, str) and not isinstance(obj, dict):
            return super().getattr(obj, attribute) if hasattr(obj, attribute) else found
        return found

    def getitem(self, obj: Any, argument: Any) -> Any:
        return self.getattr(obj, argument) if isinstance(argument, str) else _member(obj, argument)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int | float) and isinstance(right, int | float):
            return left + right
        return "".join("undefined" if isinstance(side, Undefined) else text(side) for side in (left, right))

    def read(self, source: str) -> nodes.Template:
        """The syntax tree of Nunjucks source."""
        tree = self.parse(self._tags.sub(_respelled, source))
        _JavaScript().visit(tree).set_environment(self)
        return tree

    def value_of(self, source: str, context: dict[str, Any]) -> Any:
        """A text that is one expression keeps the expression's type, as in a step's input."""
        tree = self.read(source)
        match tree.body:
            case [nodes.Output(nodes=[expression])] if not isinstance(expression, nodes.TemplateData):
                tree.body = [nodes.Assign(nodes.Name("result", "store"), expression, lineno=1)]
                module = self.from_string(tree.set_environment(self)).make_module(context)  # type: ignore[arg-type]
                return vars(module)["result"]
        return self.from_string(tree).render(context) or ChainableUndefined()


def rendered(value: Any, context: dict[str, Any]) -> Any:
    """A part of the manifest, with each text in it rendered."""
    nunjucks = Nunjucks()

    def render(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: render(inner) for key, inner in item.items()}
        if isinstance(item, list):
            return list(map(render, item))
        if not isinstance(item, str):
            return item
        names = {name.name for name in nunjucks.read(item).find_all(nodes.Name)}
        if unknown := names & _ONLY_BACKSTAGE_KNOWS - context.keys():
            raise ValueError(f"{item!r} needs `{min(unknown)}`, which only a running Backstage has")
        return nunjucks.value_of(item, context)

    return plain(render(value))


def holds(condition: object, context: dict[str, Any]) -> bool:
    """A step's `if` or a page's `when`. Unlike in JavaScript, an empty array is false."""
    return rendered(condition, context) not in (None, False, "", [])


def _respelled(tag: re.Match[str]) -> str:
    if tag["kind"]:
        return tag[0] if tag["kind"] == "raw" else f"{{% raw %}}{tag['text']}{{% endraw %}}"

    def respell(token: re.Match[str]) -> str:
        if token["pattern"] is not None:
            return f"_regex({token['pattern']!r}, {token['flags']!r})"
        return _SPELLINGS.get(token[0], token[0])

    return _TOKEN.sub(respell, tag[0])
