"""The text of an input expression, a subset of CEL, read into a tree and written from a value."""

import re
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from typing import Any, NamedTuple

from duetime.durations import parse_duration
from duetime.errors import DefinitionError, DuetimeError, did_you_mean
from duetime.times import parse_time, to_datetime

_LONGEST_EXPRESSION = 10_000
_DEEPEST_EXPRESSION = 32

_FIRE = (
    *("id", "at", "local", "previous_at", "schedule", "target", "owner"),
    *("attempt", "manual", "elevated"),
)
_FIELDS = {"fire": _FIRE, "tenant": ("id", "tz", "data")}
_WORDS = {"true": True, "false": False, "null": None}
_ESCAPES = dict(zip("abfnrtv\\'\"`?", "\a\b\f\n\r\t\v\\'\"`?", strict=True))
_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*+' | "(?:[^"\\]|\\.)*+"
    | [0-9]+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?(?!\w) | \w+ | \S""",
    re.VERBOSE | re.DOTALL,
)
_HOW = "Use fire.*, tenant.*, literals, lists, maps, and + or - with duration('24h')."


class Constant(NamedTuple):
    value: object


class Variable(NamedTuple):
    owner: str
    field: str


class Lookup(NamedTuple):
    subject: "Node"
    key: "Node"


class Arithmetic(NamedTuple):
    left: "Node"
    operator: str
    right: "Node"


class ListOf(NamedTuple):
    items: list["Node"]


class MapOf(NamedTuple):
    entries: dict[str, "Node"]


Node = Constant | Variable | Lookup | Arithmetic | ListOf | MapOf


def parse_expression(text: str) -> Node:
    if len(text) > _LONGEST_EXPRESSION:
        raise DefinitionError(
            f"an expression has at most {_LONGEST_EXPRESSION:,} characters",
            "Pass a reference, and let the work fetch the rest.",
        )
    return _Parser(text).whole()


def _duration(text: str) -> timedelta:
    length = timedelta(microseconds=parse_duration(text.removeprefix("-")))
    return -length if text.startswith("-") else length


def _decimal(text: str) -> object:
    from decimal import Decimal

    return Decimal(text)


def _uuid(text: str) -> object:
    from uuid import UUID

    return UUID(text)


_CONSTRUCTORS: dict[str, Callable[[str], object]] = {
    "duration": _duration,
    "timestamp": lambda text: to_datetime(parse_time(text)),
    "date": date.fromisoformat,
    "decimal": _decimal,
    "uuid": _uuid,
}


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        # Reversed, so that the next token is the last; "" marks the end.
        self._tokens: list[str] = ["", *reversed(_TOKEN.findall(text))]

    def whole(self) -> Node:
        node = self._sum(0)
        self._expect("")
        return node

    def _sum(self, depth: int) -> Node:
        node = self._member(depth)
        while self._tokens[-1] in ("+", "-"):
            depth += 1
            node = Arithmetic(node, self._tokens.pop(), self._member(depth))
        return node

    def _member(self, depth: int) -> Node:
        node = self._primary(_checked(depth))
        while True:
            depth += 1
            if self._take("."):
                node = Lookup(node, Constant(self._name()))
            elif self._take("["):
                node = Lookup(node, self._sum(depth))
                self._expect("]")
            else:
                return node
            _checked(depth)

    def _primary(self, depth: int) -> Node:
        if self._take("("):
            node = self._sum(depth + 1)
            self._expect(")")
            return node
        if self._take("["):
            return ListOf([self._sum(depth + 1) for _ in self._until("]")])
        if self._take("{"):
            return MapOf(dict(self._entry(depth + 1) for _ in self._until("}")))
        if self._take("-"):
            match self._member(depth + 1):
                case Constant(int() | float() | timedelta() as size) if type(size) is not bool:
                    return Constant(-size)
            raise DefinitionError("only a number or a duration can be negative", _HOW)
        if self._tokens[-1].startswith(("'", '"')):
            return Constant(self._string())
        if self._tokens[-1][:1].isdigit():
            return Constant(self._number())
        return self._named(self._name())

    def _named(self, name: str) -> Node:
        if name in _WORDS:
            return Constant(_WORDS[name])
        if name in _FIELDS:
            return self._variable(name)
        if not self._take("("):
            hint = did_you_mean(name, [*_FIELDS, *_WORDS])
            raise DefinitionError(f"unknown name {name}", f"{hint} {self._quote_it()}".lstrip())
        if name not in _CONSTRUCTORS:
            fix = "Pass fire.at, which a retry sees unchanged." if name == "now" else _HOW
            raise DefinitionError(
                f"unknown function {name}", did_you_mean(name, _CONSTRUCTORS) or fix
            )
        argument = self._string()
        self._expect(")")
        try:
            return Constant(_CONSTRUCTORS[name](argument))
        except DefinitionError:
            raise
        except DuetimeError as error:
            raise DefinitionError(str(error)) from None
        except (ValueError, ArithmeticError):
            raise DefinitionError(f"{argument[:100]!r} is not a {name}") from None

    def _variable(self, owner: str) -> Variable:
        fields = _FIELDS[owner]
        choices = f"{owner} has {', '.join(fields)}."
        if self._take("["):
            field = self._string()
            self._expect("]")
        elif self._take("."):
            field = self._name()
        else:
            raise DefinitionError(f"{owner} needs a field, as in {owner}.id", choices)
        if field not in fields:
            hint = did_you_mean(f"{owner}.{field}", (f"{owner}.{known}" for known in fields))
            raise DefinitionError(f"{owner} has no field {field!r}", f"{hint} {choices}".lstrip())
        return Variable(owner, field)

    def _entry(self, depth: int) -> tuple[str, Node]:
        key = self._string()
        self._expect(":")
        return key, self._sum(depth)

    def _until(self, closer: str) -> Iterator[None]:
        while not self._take(closer):
            yield
            if self._tokens[-1] != closer:
                self._expect(",")

    def _name(self) -> str:
        if not self._tokens[-1].isidentifier():
            raise self._unexpected("a value")
        return self._tokens.pop()

    def _number(self) -> int | float:
        token = self._tokens.pop()
        try:
            number = int(token) if token.isdigit() else float(token)
        except ValueError:
            raise DefinitionError(f"{token[:100]} is not a number", self._quote_it()) from None
        if abs(number) == float("inf"):
            raise DefinitionError(f"{token[:100]} is too large a number")
        if token.isdigit() and token != str(number):
            raise DefinitionError(f"{token[:100]} would lose its leading zero", self._quote_it())
        return number

    def _string(self) -> str:
        token = self._tokens[-1]
        if token in ("'", '"'):
            raise DefinitionError("a quote is never closed", f"End the text with {token}.")
        if not token.startswith(("'", '"')):
            raise self._unexpected("quoted text")
        escape = r"(?s)\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
        return re.sub(escape, _unescape, self._tokens.pop()[1:-1])

    def _take(self, token: str) -> bool:
        found = self._tokens[-1] == token
        if found:
            self._tokens.pop()
        return found

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise self._unexpected(repr(token) if token else "the end")

    def _unexpected(self, wanted: str) -> DefinitionError:
        found = repr(self._tokens[-1][:100]) if self._tokens[-1] else "the end"
        return DefinitionError(f"expected {wanted}, but found {found}", _HOW)

    def _quote_it(self) -> str:
        sample = self._text.strip()
        if len(sample) > 40 or not re.fullmatch(r"[\w ./:@-]+", sample):
            sample = "720h"
        return f"An input is an expression, so text needs quotes of its own: \"'{sample}'\"."


def _checked(depth: int) -> int:
    if depth > _DEEPEST_EXPRESSION:
        raise DefinitionError(
            f"an expression nests at most {_DEEPEST_EXPRESSION} deep", "Simplify it."
        )
    return depth


def _unescape(escape: re.Match[str]) -> str:
    code = escape[1]
    if code in _ESCAPES:
        return _ESCAPES[code]
    if len(code) > 1 and (point := int(code[1:], 16)) < 0x110000 and not 0xD800 <= point < 0xE000:
        return chr(point)
    raise DefinitionError(f"{escape[0]!r} is not an escape", "Double a backslash to keep it.")


def literal(tagged: Any) -> str:
    """The expression for a value that is given as a payload's tagged JSON data."""
    match tagged:
        case None | bool():
            return {value: word for word, value in _WORDS.items()}[tagged]
        case list():
            return f"[{', '.join(map(literal, tagged))}]"
        case {"$timedelta": micros}:
            return f"duration('{micros}us')"
        case {"$datetime": text}:
            return f"timestamp({text!r})"
        case {"$date": text} | {"$decimal": text} | {"$uuid": text}:
            return f"{next(iter(tagged))[1:]}({text!r})"
        case dict():
            entries = (f"{key.removeprefix('$')!r}: {literal(tagged[key])}" for key in tagged)
            return f"{{{', '.join(entries)}}}"
    return repr(tagged)
