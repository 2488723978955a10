"""Tenants from CSV or JSON Lines, as people and spreadsheets save them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, dropwhile, islice
from typing import Any

from duetime.cadence import load_zone
from duetime.errors import DefinitionError, Position, Problem, UsageError
from duetime.model.target import Target, target_id
from duetime.sources.lines import Lines
from duetime.times import parse_time, to_datetime
from duetime.work.payloads import encode_payload

MOST_PROBLEMS = 50
_HEADER_WITHIN = 20

# The earlier spelling wins, and a column under a later one is then data.
_SPELLINGS = {
    "id": ("id", "tenantid", "tenant"),
    "tz": ("tz", "timezone", "zone"),
    "since": ("since",),
}
_DELIMITERS = ",;\t|"
_KEPT_AS_TEXT = re.compile(r'="(.*)"')
_ROUNDED_NUMBER = re.compile(r"\d[.,]\d+E\+\d+")
# Only with an area: Japan and Poland are zones too, but a column of them holds countries.
_LIKE_A_ZONE = re.compile(
    r"\s*(Africa|America|Antarctica|Arctic|Asia|Atlantic|Australia|Canada|Etc|Europe|Indian"
    r"|Pacific|US)/",
    re.IGNORECASE,
)
_ACCEPTED = "Name the id column id, tenant id or tenant, and the zone column tz, time zone or zone."

_Lines = Iterator[tuple[int, str]]
_Record = tuple[int, dict[str, Any], Any]
"""A line's number, those of id, tz and since that it has, and its data."""


class TenantFile:
    """Yields the tenants, holding only their ids. At the end it raises if any line was bad."""

    def __init__(self, path: str, encoding: str | None = None) -> None:
        """A path of "-" is standard input."""
        self._path = path
        self.lines = Lines(path, encoding)
        self._problems: list[Problem] = []
        self._line_of: dict[str, int] = {}
        self.count = 0
        self.without_zone = 0

    def __iter__(self) -> Iterator[Target]:
        lines = dropwhile(lambda line: not line[1].strip(), enumerate(self.lines, 1))
        head = list(islice(lines, _HEADER_WITHIN))
        start = "".join(text.strip() for _, text in head[:2])
        if not head:
            raise DefinitionError("the file is empty", "Start it with: id,tz", Position(self._path))
        if re.match(r"\[\s*\{", start):
            fix = "Write one object a line, as jq -c '.[]' does."
            raise DefinitionError("this is a JSON list, not JSON Lines", fix, Position(self._path))
        is_json = start[0] == "{" or self._path.lower().endswith((".jsonl", ".ndjson"))
        records = self._objects(chain(head, lines)) if is_json else self._rows(head, lines)
        for line, fields, data in records:
            if "tz" not in fields and isinstance(data, dict):
                self._refuse_zone_among(data, line)
            if tenant := self._tenant(line, fields, data):
                self.count += 1
                yield tenant
        if self._problems:
            raise self._refusal("nothing was imported")

    def _refuse_zone_among(self, data: dict[str, Any], line: int) -> None:
        """Importing would put on UTC a tenant whose zone is there, under a name we do not know."""
        for name, value in data.items():
            if isinstance(value, str) and _LIKE_A_ZONE.match(value) and _is_zone(value):
                cause = f"there is no tz column, but {name[:100]!r} holds zones: {value[:100]!r}"
                fix = "Rename it to tz. If it is only data, add a tz column that says UTC."
                self._problems.append(Problem(cause, fix, Position(self._path, line)))
                raise self._refusal("nothing was imported")

    def _tenant(self, line: int, fields: dict[str, Any], data: Any) -> Target | None:
        id, tz, since = (_tidy(fields.get(key)) for key in _SPELLINGS)
        try:
            if id is None:
                raise UsageError("the id is missing")
            id = target_id(id, "the id")
            if (first := self._line_of.setdefault(id, line)) != line:
                raise DefinitionError(f"the id {id!r} is also on line {first}", "Keep one of them.")
            if _ROUNDED_NUMBER.fullmatch(id):
                fix = "Format the column as text, and export it again."
                raise DefinitionError(f"the id {id} is a number that a spreadsheet rounded", fix)
            self.without_zone += tz is None
            if data is not None:
                encode_payload(data, "the data")
            start = None if since is None else to_datetime(parse_time(since))
            return Target(id, load_zone("UTC" if tz is None else tz).name, start, data)
        except DefinitionError as error:
            self._refuse(line, *error.problems[0][:2])
        except UsageError as error:
            self._refuse(line, str(error))
        return None

    def _objects(self, lines: _Lines) -> Iterator[_Record]:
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
                self._refuse(line, "this is not an object", 'Write {"id": "acme", "tz": "UTC"}.')
                continue
            keys = list(found)
            fields = {field: found.pop(keys[place]) for field, place in _places(keys).items()}
            if isinstance(found.get("data"), dict):
                found = found.pop("data") | found
            elif list(found) == ["data"]:
                yield line, fields, found["data"]
                continue
            yield line, fields, found or None

    def _rows(self, head: list[tuple[int, str]], rest: _Lines) -> Iterator[_Record]:
        header_line, delimiter, names = self._header(head)
        places = _places(names)
        others = {name: i for i, name in enumerate(names) if name and i not in places.values()}
        needed = max(places["id"], places.get("tz", 0)) + 1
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
            yield line, fields, {name: cells[place] for name, place in others.items()} or None

    def _header(self, head: list[tuple[int, str]]) -> tuple[int, str, list[str]]:
        """The line that names most of the columns we know, since a title may say "Tenant" too."""
        best, most = None, 0
        for line, text in head:
            for delimiter in sorted(_DELIMITERS, key=text.count, reverse=True):
                names = _split(text, delimiter)
                if "id" in (places := _places(names)) and len(places) > most:
                    best, most = (line, delimiter, names), len(places)
        if best is None:
            cause = f"none of the first {_HEADER_WITHIN} lines is a header with an id column"
            rows = (_split(text, delimiter) for _, text in head for delimiter in _DELIMITERS)
            seen = ", ".join(repr(name[:40]) for name in max(rows, key=len)[:20])
            fix = f"The columns seen are {seen}.\n  {_ACCEPTED}"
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


def _places(names: Sequence[str]) -> dict[str, int]:
    """Where id, tz and since are among `names`."""
    plain = ["".join(filter(str.isalnum, name)).casefold() for name in names]
    places: dict[str, int] = {}
    for field, spellings in _SPELLINGS.items():
        if spelling := next((each for each in spellings if each in plain), None):
            places[field] = plain.index(spelling)
    return places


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
