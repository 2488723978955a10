"""Users' values as JSON.

A stored payload keeps the types that JSON lacks in objects of one key, such as
{"$decimal": "1.10"}. A user's own key that starts with "$" gets a second one.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import fields
from datetime import date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any, Literal
from uuid import UUID

import msgspec

from duetime.errors import UsageError
from duetime.times import MICROSECOND
from duetime.work.pydantic_models import (
    MASK,
    Secret,
    excluded_fields,
    is_model,
    is_secret,
    model_data,
)

Secrets = Literal["keep", "mask", "refuse"]

_LARGEST_PAYLOAD = 256 * 1024
_DEEPEST = 32
_LARGEST_PLAIN = 64 * _LARGEST_PAYLOAD
_WHAT_FITS = (
    "Use text, numbers, booleans, None, lists, dicts with text keys, aware datetimes, dates, "
    "timedeltas, UUIDs, Decimals, enums, dataclasses or pydantic models."
)
_REVIVERS: dict[str, Callable[[Any], object]] = {
    "$datetime": datetime.fromisoformat,
    "$date": date.fromisoformat,
    "$timedelta": lambda micros: micros * MICROSECOND,
    "$decimal": Decimal,
    "$uuid": UUID,
    "$secret": lambda data: Secret(_revive(data)),
}


def encode_payload(value: object, what: str, secrets: Secrets = "keep") -> str:
    """JSON that `decode_payload` reads back. `what` names the value in errors."""
    return _Writer(what, _LARGEST_PAYLOAD, secrets, tagged=True).json(value)


def encode_input(input: object) -> str | None:
    """Values by name, or a pydantic model. None if there are none."""
    if input is None:
        return None
    if type(input) is dict or isinstance(input, Mapping):
        return encode_payload(input, "input") if input else None
    # A root model may be a list.
    if is_model(type(input)) and (payload := encode_payload(input, "input")).startswith("{"):
        return payload
    raise UsageError(f"input must map names to values, and cannot be {type(input).__name__}")


def decode_payload(text: str) -> Any:
    data = msgspec.json.decode(text)
    return _revive(data) if '"$' in text else data


def plain_json(value: object, secrets: Secrets = "mask") -> str:
    """JSON for other programs: times are RFC 3339, durations seconds, UUIDs and Decimals text."""
    return _Writer("the value", _LARGEST_PLAIN, secrets, tagged=False).json(value)


def _revive(data: object) -> object:
    if type(data) is list:
        return [_revive(item) for item in data]
    if type(data) is not dict:
        return data
    if len(data) == 1 and (tag := next(iter(data))) in _REVIVERS:
        return _REVIVERS[tag](data[tag])
    return {key.removeprefix("$"): _revive(item) for key, item in data.items()}


class _Unfit(Exception):
    def __init__(self, cause: str, fix: str = _WHAT_FITS) -> None:
        super().__init__(f"{cause}. {fix}")
        self.path = ""


class _Writer:
    def __init__(self, what: str, limit: int, secrets: Secrets, *, tagged: bool) -> None:
        self._what = what
        self._secrets = secrets
        self._limit = self._room = limit
        self._tagged = tagged

    def json(self, value: object) -> str:
        try:
            encoded = msgspec.json.encode(self._data(value, 0))
        except _Unfit as unfit:
            raise UsageError(f"{self._what}{unfit.path} {unfit}") from None
        if len(encoded) > self._limit:
            raise self._too_large()
        return encoded.decode()

    def _data(self, value: Any, depth: int) -> object:
        kind = type(value)
        if kind is str:
            return self._text(value)
        if value is None or kind is bool or (kind is int and value.bit_length() < 4096):
            return value
        if kind is dict:
            return self._object(value, depth)
        if isinstance(value, Enum):
            return self._data(value.value, depth)
        if isinstance(value, list | tuple):
            return list(self._members(enumerate(value), len(value), depth).values())
        if isinstance(value, float):
            if not math.isfinite(value):
                raise _Unfit(f"is {value}, which JSON cannot hold", "Use None or text instead.")
            return float(value)
        return self._rich(value, depth)

    def _rich(self, value: Any, depth: int) -> object:
        if isinstance(value, datetime):
            if value.utcoffset() is None:
                raise _Unfit("is a datetime with no time zone", "Give it one, such as UTC.")
            return self._tag("$datetime", value.isoformat().replace("+00:00", "Z"))
        if isinstance(value, date):
            return self._tag("$date", value.isoformat())
        if isinstance(value, timedelta):
            if self._tagged:
                return {"$timedelta": value // MICROSECOND}
            return value.total_seconds() if value.microseconds else int(value.total_seconds())
        if isinstance(value, UUID):
            return self._tag("$uuid", str(value))
        if isinstance(value, Decimal):
            if not value.is_finite():
                raise _Unfit(f"is {value}, which JSON cannot hold", "Use None or text instead.")
            return self._tag("$decimal", str(value))
        if isinstance(value, str):
            return self._text("".join(value))
        if isinstance(value, int):
            if value.bit_length() >= 4096:
                raise _Unfit("is too large a number", "Pass it as text.")
            return int(value)
        if isinstance(value, Mapping):
            return self._object(value, depth)
        if isinstance(value, msgspec.Struct):
            return self._data(_struct_data(value), depth)
        if hasattr(type(value), "__dataclass_fields__"):
            return self._object({f.name: getattr(value, f.name) for f in fields(value)}, depth)
        if is_model(type(value)):
            return self._data(_dumped(value), depth)
        if is_secret(value):
            return self._secret(value.get_secret_value(), depth)
        raise _Unfit(f"is of type {type(value).__name__}, which JSON cannot hold")

    def _secret(self, value: object, depth: int) -> object:
        if self._secrets == "refuse":
            fix = "Leave it out, and have the work read it from the environment."
            raise _Unfit("is a secret, and a schedule's definition is shown to people", fix)
        if self._secrets == "mask":
            return MASK
        try:
            data = self._data(value.decode() if type(value) is bytes else value, depth + 1)
        except (_Unfit, UnicodeDecodeError):  # Their words could quote it.
            raise _Unfit("is a secret that JSON cannot hold", "Make it a SecretStr.") from None
        return {"$secret": data} if self._tagged else data

    def _object(self, mapping: Mapping[Any, object], depth: int) -> dict[str, object]:
        members = self._members(mapping.items(), len(mapping), depth)
        return {self._key(key): item for key, item in members.items()}

    def _members(
        self, pairs: Iterable[tuple[Any, object]], size: int, depth: int
    ) -> dict[Any, Any]:
        if depth >= _DEEPEST:
            raise _Unfit(f"nests more than {_DEEPEST} deep", "Flatten it; it may contain itself.")
        self._spend(size)
        members = {}
        for key, item in pairs:
            try:
                members[key] = self._data(item, depth + 1)
            except _Unfit as unfit:
                unfit.path = f"[{key!r}]{unfit.path}"
                raise
        return members

    def _key(self, key: object) -> str:
        if not isinstance(key, str):
            raise _Unfit(f"has the key {key!r}, which is not text", "JSON keys must be text.")
        text = self._text(key if type(key) is str else "".join(key))
        return f"${text}" if self._tagged and text.startswith("$") else text

    def _text(self, text: str) -> str:
        self._spend(len(text))
        if not text.isascii():
            try:
                text.encode()
            except UnicodeEncodeError:
                raise _Unfit("holds half of a surrogate pair", "Decode it as UTF-8.") from None
        return text

    def _tag(self, tag: str, text: str) -> object:
        return {tag: text} if self._tagged else text

    def _spend(self, size: int) -> None:
        # Counted on the way, since a few lists that share members can spell out terabytes.
        self._room -= size
        if self._room < 0:
            raise self._too_large()

    def _too_large(self) -> UsageError:
        return UsageError(
            f"{self._what} is larger than {self._limit // 1024} KiB as JSON. "
            "Pass an id, and let the work fetch the rest."
        )


def _dumped(model: object) -> object:
    try:
        data = model_data(model)
    except ValueError as error:
        cause = f"is a {type(model).__name__} that pydantic cannot write as JSON ({error})"
        raise _Unfit(cause, "Give that field a serializer, or leave it unset.") from None
    if field := next(excluded_fields(model), None):  # The work would get its default, in silence.
        raise _Unfit(f"would lose {field}, which has exclude=True", "Pass that value by itself.")
    return data


def _struct_data(struct: msgspec.Struct) -> object:
    """One level of what msgspec would write, so that it converts back."""
    config = struct.__struct_config__
    tag = {config.tag_field: config.tag} if config.tag_field else {}
    names = type(struct).__struct_encode_fields__
    data = tag | dict(zip(names, msgspec.structs.astuple(struct), strict=True))
    if config.array_like:
        return list(data.values())
    return {name: value for name, value in data.items() if value is not msgspec.UNSET}
