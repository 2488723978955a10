"""Pydantic's models, to plain data and back. Pydantic is imported only once a model shows up."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime, timedelta
from decimal import Decimal
from importlib import import_module
from typing import Any, Protocol, get_args
from uuid import UUID

MASK = "**********"


class PydanticModel(Protocol):
    """For annotations."""

    @property
    def model_fields_set(self) -> set[str]: ...


class Secret:
    """What a `SecretStr` is once stored. It is read in the same way, and shows nothing."""

    __slots__ = ("_value",)

    def __init__(self, value: object) -> None:
        self._value = value

    def get_secret_value(self) -> Any:
        return self._value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Secret) and self._value == other._value

    def __repr__(self) -> str:
        return MASK


def is_model(kind: object) -> bool:
    return isinstance(kind, type) and hasattr(kind, "__pydantic_root_model__")


def could_hold(kind: Any, names: Iterable[str]) -> bool:
    """Whether it is a model that takes fields of these names."""
    if not is_model(kind):
        return False
    return bool(kind.model_config.get("extra") == "allow" or {*names} <= kind.model_fields.keys())


def is_secret(value: object) -> bool:
    return hasattr(type(value), "get_secret_value")


def needs_pydantic(annotation: object) -> bool:
    """Whether it names a model, or another type of pydantic's, at any depth."""
    is_own = isinstance(annotation, type) and hasattr(annotation, "__get_pydantic_core_schema__")
    return is_own or any(map(needs_pydantic, get_args(annotation)))


def model_data(model: Any) -> object:
    """By the fields' names, since an alias may differ between writing and reading."""
    options = {"by_alias": False, "round_trip": True, "warnings": False}
    return _best_of(model.model_dump(**options), model.model_dump(mode="json", **options))


def excluded_fields(value: Any) -> Iterator[str]:
    """Those, at any depth, that are set but that a dump leaves out."""
    if is_model(kind := type(value)):
        for name in sorted(value.model_fields_set):
            if getattr(kind.model_fields.get(name), "exclude", None):
                yield f"{kind.__name__}.{name}"
    for member in _members(value):
        yield from excluded_fields(member)


def _members(value: Any) -> Iterable[object]:
    if isinstance(value, dict) or is_model(type(value)):
        return dict(value).values()
    return value if isinstance(value, list | tuple | set | frozenset | deque) else ()


def _holds_secret(value: object) -> bool:
    return is_secret(value) or any(map(_holds_secret, _members(value)))


def _best_of(rich: Any, plain: Any) -> object:
    """The model's JSON, but with the types that a payload keeps, and with secrets unmasked."""
    if is_secret(rich) or isinstance(rich, float | timedelta | Decimal | UUID):
        return rich
    if isinstance(rich, date):
        return plain if isinstance(rich, datetime) and rich.utcoffset() is None else rich
    if isinstance(rich, dict) and isinstance(plain, dict) and len(rich) == len(plain):
        return dict(zip(plain, map(_best_of, rich.values(), plain.values()), strict=True))
    if isinstance(rich, list | tuple | deque) and type(plain) is list and len(rich) == len(plain):
        return list(map(_best_of, rich, plain))
    if isinstance(rich, set | frozenset) and _holds_secret(rich):
        return list(rich)
    return plain


def validator_for(annotation: Any) -> Callable[[Any], object]:
    """It raises `ValueError` in words that quote no value, since any of them may be a secret."""
    pydantic = import_module("pydantic")
    validate = pydantic.TypeAdapter(annotation).validate_python
    # Not strict, since a payload has lists for tuples and values for enums.
    options = {"strict": False}
    if "by_name" in validate.__kwdefaults__:  # Since pydantic 2.11.
        options["by_name"] = True

    def convert(value: object) -> object:
        try:
            return validate(_revealed(value), **options)
        except pydantic.ValidationError as error:
            causes = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
            raise ValueError("; ".join(cause.removeprefix(": ") for cause in causes)) from None

    return convert


def _revealed(data: object) -> object:
    if type(data) is Secret:
        return _revealed(data.get_secret_value())
    if type(data) is dict:
        return {key: _revealed(item) for key, item in data.items()}
    return list(map(_revealed, data)) if type(data) is list else data
