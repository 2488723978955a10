"""Records from CSV or JSON Lines, as people and spreadsheets save them."""

import csv
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import chain, dropwhile, islice
from typing import Any, Generic, NamedTuple, TypeVar

from duetime.cadence import load_zone
from duetime.errors import DefinitionError, Position, Problem, UsageError
from duetime.model.target import target_id
from duetime.sources.lines import Lines
from duetime.store.first_lines import FirstLines

MOST_PROBLEMS = 50
_HEADER_WITHIN = 20

_DELIMITERS = ",;\t|"
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")
# Only with an area: Japan and Poland are zones too, but a column of them holds countries.
_LIKE_A_ZONE = re.compile(
    r"\s*(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Canada|Etc|Europe|Indian"
    r"|Pacific|US)/",
    re.IGNORECASE,
)

_T = TypeVar("_T")
_Lines = Iterator[tuple[int, str]]
_Entry = tuple[int, dict[str, Any], Any]
"""A line's number, the known fields that it has, and its data."""


class Layout(NamedTuple):
    """The columns of one kind of file."""

    spellings: dict[str, tuple[str, ...]]
    """By field. The earlier spelling wins, and a column under a later one is then data."""
    required: tuple[str, ...]
    """The first identifies a record."""
    header: str
    """The required columns in words, such as "an id column"."""
    naming: str
    """Advice on what to call the columns."""
    example: dict[str, str]

    def places(self, names: Sequence[str]) -> dict[str, int]:
        """Where the known fields are among `names`."""
        plain = list(map(_plain, names))
        places: dict[str, int] = {}
        for field, spellings in self.spellings.items():
            if spelling := next((each for each in spellings if each in plain), None):
                places[field] = plain.index(spelling)
        return places


class RecordFile(ABC, Generic[_T]):
    """Yields the records one at a time. At the end it raises if any line was bad."""

    layout: Layout

    def __init__(self, path: str, encoding: str | None = None) -> None:
        """A path of "-" is standard input."""
        self._path = path
        self.lines = Lines(path, encoding)
        self._problems: list[Problem] = []
        self.count = 0
        self.without_zone = 0

    def __iter__(self) -> Iterator[_T]:
        with closing(FirstLines()) as seen:
            for line, fields, data in self._entries():
                if "tz" not in fields and isinstance(data, dict):
                    self._refuse_zone_among(data, line)
                given = {field: _tidy(value) for field, value in fields.items()}
                try:
                    record = self._record(self._id(given, line, seen), given, data)
                except DefinitionError as error:
                    self._refuse(line, *error.problems[0][:2])
                except UsageError as error:
                    self._refuse(line, str(error))
                else:
                    self.count += 1
                    yield record
        if self._problems:
            raise self._refusal("nothing was imported")

    @abstractmethod
    def _record(self, id: str, fields: dict[str, Any], data: Any) -> _T:
        """A blank field is None. It refuses a line by raising."""

    def _data_of_object(self, others: dict[str, Any]) -> Any:
        return others or None

    def _data_of_row(self, others: dict[str, str]) -> Any:
        return others or None

    def _entries(self) -> Iterator[_Entry]:
        lines = dropwhile(lambda line: not line[1].strip(), enumerate(self.lines, 1))
        head = list(islice(lines, _HEADER_WITHIN))
        start = "".join(text.strip() for _, text in head[:2])
        if not head:
            fix = f"Start it with: {','.join(self.layout.example)}"
            raise DefinitionError("the file is empty", fix, Position(self._path))
        if re.match(r"\[\s*\{", start):
            fix = "Write one object a line, as jq -c '.[]' does."
            raise DefinitionError("this is a JSON list, not JSON Lines", fix, Position(self._path))
        is_json = start[0] == "{" or self._path.lower().endswith((".jsonl", ".ndjson"))
        return self._objects(chain(head, lines)) if is_json else self._rows(head, lines)

    def _refuse_zone_among(self, data: dict[str, Any], line: int) -> None:
        """Importing would put on UTC a record whose zone is there, under a name we do not know."""
        for name, value in data.items():
            if isinstance(value, str) and _LIKE_A_ZONE.match(value) and _is_zone(value):
                cause = f"there is no tz column, but {name[:100]!r} holds zones: {value[:100]!r}"
                fix = "Rename it to tz. If it is only data, add a tz column that says UTC."
                self._problems.append(Problem(cause, fix, Position(self._path, line)))
                raise self._refusal("nothing was imported")

    def _id(self, fields: dict[str, Any], line: int, seen: FirstLines) -> str:
        name = self.layout.required[0]
        if fields.get(name) is None:
            raise UsageError(f"the {name} is missing")
        id = target_id(fields[name], f"the {name}")
        if (first := seen.note(id, line)) != line:
            raise DefinitionError(f"the {name} {id!r} is also on line {first}", "Keep one of them.")
        if _ROUNDED_NUMBER.fullmatch(id):
            fix = "Format the column as text, and export it again."
            raise DefinitionError(f"the {name} {id} is a number that a spreadsheet rounded", fix)
        return id

    def _objects(self, lines: _Lines) -> Iterator[_Entry]:
        for line, text in lines:
            if not text.strip():
                continue
            try:
                found = json.loads(text)
            except (ValueError, RecursionError) as error:
                cause = getattr(error, "msg", "it is too large or too deep")
                self._refuse(line, f"this is not JSON: {cause}", "Write one object a line.")
                continue
            if not isinstance(found, dict):
                fix = f"Write {json.dumps(self.layout.example)}."
                self._refuse(line, "this is not an object", fix)
                continue
            keys = list(found)
            fields = {field: found.pop(keys[i]) for field, i in self.layout.places(keys).items()}
            yield line, fields, self._data_of_object(found)

    def _rows(self, head: list[tuple[int, str]], rest: _Lines) -> Iterator[_Entry]:
        header_line, delimiter, names = self._header(head)
        places = self.layout.places(names)
        others = {name: i for i, name in enumerate(names) if name and i not in places.values()}
        needed = max(places.get(field, 0) for field in (*self.layout.required, "tz")) + 1
        texts = (text for line, text in chain(head, rest) if line > header_line)
        reader = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
        while True:
            line = header_line + reader.line_num + 1
            try:
                cells = list(map(_cell, next(reader)))
            except StopIteration:
                return
            except csv.Error as error:
                self._refuse(line, f"this is not CSV: {error}", "Check the row's quotation marks.")
                continue
            if not any(cells) or cells == names:
                continue
            if len(cells) < needed or any(cells[len(names) :]):
                cause = f"the header has {len(names)} columns, and this row has {len(cells)}"
                self._refuse(line, cause, f"Quote any value that holds {delimiter!r}.")
                continue
            cells += [""] * (len(names) - len(cells))
            fields = {field: cells[place] for field, place in places.items()}
            yield line, fields, self._data_of_row({name: cells[i] for name, i in others.items()})

    def _header(self, head: list[tuple[int, str]]) -> tuple[int, str, list[str]]:
        """The line that names most of the columns we know, since a title may say "Tenant" too."""
        best, most = None, 0
        for line, text in head:
            for delimiter in sorted(_DELIMITERS, key=text.count, reverse=True):
                names = _split(text, delimiter)
                places = self.layout.places(names)
                if places.keys() >= set(self.layout.required) and len(places) > most:
                    best, most = (line, delimiter, names), len(places)
        if best is None:
            wanted = self.layout.header
            cause = f"none of the first {_HEADER_WITHIN} lines is a header with {wanted}"
            rows = (_split(text, delimiter) for _, text in head for delimiter in _DELIMITERS)
            seen = ", ".join(repr(name[:40]) for name in max(rows, key=len)[:20])
            fix = f"The columns seen are {seen}.\n  {self.layout.naming}"
            raise DefinitionError(cause, fix, Position(self._path))
        named = [name.casefold() for name in best[2] if name]
        if len(set(named)) < len(named):
            cause = f"the header has two columns named {max(named, key=named.count)!r}"
            raise DefinitionError(cause, "Rename one of them.", Position(self._path, best[0]))
        return best

    def _refuse(self, line: int, cause: str, fix: str = "") -> None:
        self._problems.append(Problem(cause, fix, Position(self._path, line)))
        if len(self._problems) == MOST_PROBLEMS:
            raise self._refusal(f"stopped after {MOST_PROBLEMS} bad lines; nothing was imported")

    def _refusal(self, ending: str) -> DefinitionError:
        return DefinitionError.of([*self._problems, Problem(ending, "", Position(self._path))])


@lru_cache(maxsize=1024)
def _is_zone(text: str) -> bool:
    try:
        load_zone(text.strip())
    except DefinitionError:
        return False
    return True


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name)).casefold()


def _split(text: str, delimiter: str) -> list[str]:
    rows: Iterable[list[str]] = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
    try:
        return [_cell(text) for row in rows for text in row]
    except csv.Error:
        return []


def _cell(text: str) -> str:
    """Spreadsheets are made to keep leading zeros by writing ="007"."""
    text = text.strip()
    return found[1] if text[:1] == "=" and (found := _KEPT_AS_TEXT.fullmatch(text)) else text


def _tidy(value: Any) -> Any:
    return (value.strip() or None) if isinstance(value, str) else value
