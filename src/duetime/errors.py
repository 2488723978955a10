"""Errors that name the place, the cause and the fix. What `__all__` leaves out is internal."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import TracebackType
from typing import Literal, NamedTuple, Self

__all__ = [
    "AlreadyClaimed",
    "DefinitionError",
    "DuetimeError",
    "StoreError",
    "StoreUnavailable",
    "UsageError",
]

_EXCERPT_WIDTH = 100


NOTHING_WAS_RUN = "Nothing was run, because the lifespan"
"""Begins the note on a lifespan's own exception."""

Surface = Literal["cli", "page"]


class Advice(str):
    """Text in Python's terms, which carries its wording for the command line and the dashboard.

    Join it to other text with +, since an f-string keeps only Python's. `worded` picks another.
    """

    cli: str
    page: str

    def __new__(cls, python: str, *, cli: str = "", page: str = "") -> Self:
        """What a page cannot do, its reader does at a terminal. So `page` defaults to `cli`."""
        advice = super().__new__(cls, python)
        advice.cli = cli or python
        advice.page = page or advice.cli
        return advice

    def __add__(self, other: str) -> "Advice":
        cli, page = self.cli + worded(other, "cli"), self.page + worded(other, "page")
        return Advice(f"{self}{other}", cli=cli, page=page)

    def __radd__(self, other: str) -> "Advice":
        return Advice(other) + self


class DuetimeError(Exception):
    """The base of every error that duetime raises on purpose. Its text is written for users."""


class UsageError(DuetimeError, ValueError):
    """A call or a command asked for something that cannot be done."""


class AlreadyClaimed(DuetimeError):
    """Firing by hand claimed nothing."""


class StoreError(DuetimeError):
    """The database cannot be used. Trying again helps only if it is a `StoreUnavailable`."""


class StoreUnavailable(StoreError):
    """The database cannot be used right now."""


class Position(NamedTuple):
    """A place in a source. Lines and columns count from 1; 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0
    length: int = 1
    text: str = ""
    """The whole source line."""

    def __str__(self) -> str:
        return ":".join(str(part) for part in (self.file, self.line, self.column) if part)

    def without_text(self) -> "Position":
        """For a line that must not be quoted, as when it may hold a secret."""
        return self._replace(text="")

    def excerpt(self) -> list[str]:
        """The source line, and under it a line that points at the place."""
        if not self.text or not self.column:
            return []
        first = max(0, self.column - _EXCERPT_WIDTH + 20)
        shown = printable(self.text[first : first + _EXCERPT_WIDTH].replace("\t", " "))
        indent = self.column - 1 - first
        carets = "^" * max(1, min(self.length, len(shown) - indent))
        gutter = f"{self.line:>5}"
        return [f"{gutter} | {shown}", f"{' ' * len(gutter)} | {' ' * indent}{carets}"]


class Problem(NamedTuple):
    """One thing wrong with a declaration. A warning does not stop a runner."""

    message: str
    fix: str = ""
    position: Position | None = None
    warning: bool = False

    def __str__(self) -> str:
        place = f"{self.position}: " if self.position else ""
        lines = [f"{place}{'warning: ' if self.warning else ''}{self.message}"]
        if self.position:
            lines += self.position.excerpt()
        if self.fix:
            lines.append(f"  {self.fix}")
        return "\n".join(lines)


class DefinitionError(DuetimeError, ValueError):
    """One or more declarations are invalid. `problems` lists them all."""

    def __init__(self, message: str, fix: str = "", position: Position | None = None) -> None:
        super().__init__(message)
        self.problems: tuple[Problem, ...] = (Problem(message, fix, position),)

    @classmethod
    def of(cls, problems: Iterable[Problem]) -> Self:
        found = tuple(problems)
        error = cls(found[0].message)
        error.problems = found
        return error

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.problems))


def worded(value: object, surface: Surface) -> str:
    """As `str`, but with any advice in the terms of that surface."""
    match value:
        case Advice():
            return value.cli if surface == "cli" else value.page
        case Problem(message, fix):
            return str(value._replace(message=worded(message, surface), fix=worded(fix, surface)))
        case DefinitionError():
            return "\n\n".join(worded(problem, surface) for problem in value.problems)
        case DuetimeError(args=[Advice() as advice]):
            return worded(advice, surface)
    return str(value)


def advice_in(error: Exception) -> Advice:
    """An error's text with every wording, to quote in another message."""
    return Advice(str(error), cli=worded(error, "cli"), page=worded(error, "page"))


def closest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold()[:100], by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the closest choice, or "" when none is close."""
    choice = closest(word, choices)
    return f"Did you mean {choice}?" if choice else ""


def printable(text: str) -> str:
    """`text` on one line, with control characters escaped, for a log or a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def format_error(error: BaseException, frames: TracebackType | None) -> str:
    """Its traceback from `frames` on. An exception's own methods cannot make this raise."""
    import traceback

    with suppress(BaseException):
        return "".join(traceback.format_exception(type(error), error, frames))
    text = "(it cannot be formatted)"
    with suppress(BaseException):
        text = f"{error}"
    stack = "".join(traceback.format_tb(frames))
    return f"Traceback (most recent call last):\n{stack}{type(error).__qualname__}: {text}\n"


def gist(error: str) -> str:
    """A traceback ends with its point. Any other error begins with it."""
    lines = error.strip().splitlines() or [""]
    line = lines[0]
    if any(each.startswith("Traceback") for each in lines):
        frames = [n for n, each in enumerate(lines) if each.startswith('  File "')]
        after = lines[frames[-1] :] if frames else lines[-1:]
        line = next((each for each in after if each[:1].strip()), lines[-1])
    return line if len(line) <= 200 else f"{line[:199]}…"


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import in the block into advice on what to install."""
    try:
        yield
    except ImportError as error:
        raise UsageError(
            feature + f" needs the {extra} extra, which is not installed ({error}).\n"
            f'  Install it: in your clone of duetime, run pip install ".[{extra}]"'
        ) from None
