"""What a request says, from its address or its body, checked."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Self
from urllib.parse import parse_qsl

from starlette.requests import Request

from duetime.cadence import load_zone
from duetime.errors import DefinitionError, UsageError
from duetime.times import parse_time
from duetime.web.access import Refusal, sends_json

_LARGEST_BODY = 64 * 1024
_LONGEST_VALUE = 8_000
_AS_SHOWN = re.compile(r"(\S+ \S+) ([A-Za-z]\S+)")


class Parameters:
    def __init__(self, values: Mapping[str, str]) -> None:
        for name, value in values.items():
            if len(value) > _LONGEST_VALUE:
                raise UsageError(f"{name[:100]} is longer than {_LONGEST_VALUE:,} characters")
            if "\0" in value or value != value.encode(errors="ignore").decode():
                raise UsageError(f"{name[:100]} holds a character that cannot be stored")
        self._values = values

    @classmethod
    def in_form(cls, encoded: bytes) -> Self:
        """A form or a query. A field that was left blank is absent."""
        return cls(dict(parse_qsl(encoded.decode(errors="replace"))))

    @classmethod
    async def in_body(cls, request: Request) -> Self:
        body = b""
        async for chunk in request.stream():
            body += chunk
            _check_size(body)
        return cls.in_json(body) if sends_json(request) else cls.in_form(body)

    @classmethod
    def in_json(cls, body: bytes) -> Self:
        _check_size(body)
        try:
            data = json.loads(body)
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict) or any(isinstance(v, dict | list) for v in data.values()):
            raise UsageError('send a JSON object of plain values, such as {"name": "bill"}')
        given = {name: value for name, value in data.items() if value is not None}
        return cls({n: v if isinstance(v, str) else json.dumps(v) for n, v in given.items()})

    def text(self, name: str) -> str | None:
        return self._values.get(name)

    def required(self, name: str) -> str:
        if (value := self.text(name)) is None:
            raise UsageError(f"this needs the parameter {name}")
        return value

    def number(self, name: str) -> int | None:
        value = self.text(name)
        if value is not None and not (value.isascii() and value.isdigit() and len(value) <= 18):
            raise UsageError(f"{name} must be a whole number, not {value[:100]!r}")
        return None if value is None else int(value)

    def flag(self, name: str) -> bool | None:
        value = self.text(name)
        if value not in (None, "true", "false"):
            raise UsageError(f"{name} must be true or false")
        return None if value is None else value == "true"

    def time(self, name: str) -> int | None:
        """As the command line takes one, or as the pages show one."""
        if (value := self.text(name)) is None:
            return None
        if (shown := _AS_SHOWN.fullmatch(value.strip())) and (wall := _without_zone(shown[1])):
            with suppress(DefinitionError):
                return load_zone(shown[2]).resolve(parse_time(wall.replace(tzinfo=UTC)))
        return parse_time(value)

    def local_time(self, name: str) -> datetime | None:
        """None unless it is a time with no zone."""
        return _without_zone((self.text(name) or "").strip().removesuffix(" local time"))

    def refuse_all_but(self, names: tuple[str, ...]) -> None:
        """A misspelt `target` must not turn into a firing for every target."""
        if unknown := sorted(set(self._values).difference(names)):
            raise UsageError(f"{unknown[0][:100]!r} is unknown. This takes {', '.join(names)}.")


def _without_zone(text: str) -> datetime | None:
    """Digits alone are seconds since the epoch, though they may look like a date."""
    with suppress(ValueError):
        if "-" in text and (time := datetime.fromisoformat(text)).tzinfo is None:
            return time
    return None


def _check_size(body: bytes) -> None:
    if len(body) > _LARGEST_BODY:
        raise Refusal(413, f"A request may hold {_LARGEST_BODY // 1024} KiB at most.")
