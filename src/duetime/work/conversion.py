"""Turning an input into what its parameter's annotation asks for."""

import re
from collections.abc import Callable
from datetime import date, datetime, timedelta
from functools import lru_cache
from pathlib import PurePath
from types import UnionType
from typing import Any, Union, get_args, get_origin

import msgspec
from msgspec import inspect as shapes

from duetime.durations import parse_duration
from duetime.errors import DefinitionError
from duetime.work.pydantic_models import needs_pydantic, validator_for

Converter = Callable[[Any], object]
"""Raises `ValueError` for a value that does not fit."""

_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]{0,38}")
_NEVER_TEXT = (bool, float, date, datetime, timedelta, list, dict, set, tuple, type(None))

_validator_for_class = lru_cache(maxsize=1000)(validator_for)


def converter_for(annotation: Any) -> Converter:
    if annotation is Any or annotation is object:
        return _unchanged
    members = union_members(annotation)
    # Pydantic chooses best among several models, but only we read "1h" as a timedelta.
    if members and not all(needs_pydantic(each) or each is type(None) for each in members):
        return _union_converter(members)
    try:
        shape = shapes.type_info(annotation)
    except (TypeError, NameError) as error:
        if needs_pydantic(annotation):
            return validator_for(annotation)
        # Such as dict[str, str | datetime]: JSON's own containers need no converting.
        return _refuser(annotation, error) if isinstance(annotation, type) else _unchanged

    def convert(value: object) -> object:
        if type(value) is annotation and annotation is not datetime:
            return value
        try:
            return msgspec.convert(_prepared(value, shape), annotation, dec_hook=_custom)
        except (TypeError, OverflowError) as error:
            raise ValueError(str(error)) from None

    if annotation is datetime:
        return lambda value: value if type(value) is datetime and value.tzinfo else convert(value)
    return convert


def may_take_text(annotation: Any) -> bool:
    """Whether some id, such as "acme", "42" or a UUID's text, could fit."""
    members = union_members(annotation) or (annotation,)
    return any((get_origin(member) or member) not in _NEVER_TEXT for member in members)


def union_members(annotation: Any) -> tuple[Any, ...]:
    """Empty if it is not a union."""
    return get_args(annotation) if get_origin(annotation) in (Union, UnionType) else ()


def _union_converter(members: tuple[Any, ...]) -> Converter:
    """Tries each member in turn: msgspec refuses unions as ordinary as `str | UUID`."""
    converters = {member: converter_for(member) for member in members}

    def convert(value: object) -> object:
        if exact := converters.get(type(value)):
            return exact(value)
        errors = []
        for member, converter in converters.items():
            try:
                return converter(value)
            except ValueError as error:
                if member is not type(None):
                    errors.append(str(error))
        raise ValueError("; ".join(errors))

    return convert


def _refuser(annotation: type, cause: Exception) -> Converter:
    def convert(value: object) -> object:
        if type(value) is annotation:
            return value
        raise ValueError(f"the annotations of {annotation.__name__} cannot be used: {cause}")

    return convert


def _unchanged(value: object) -> object:
    return value


def _prepared(value: Any, shape: shapes.Type) -> object:
    """`value` with durations, ids and times read wherever `shape` has them, at any depth."""
    if isinstance(shape, shapes.TimeDeltaType):
        return _duration(value) if type(value) in (str, int, float) else value
    if isinstance(shape, shapes.IntType):
        return int(value) if type(value) is str and _WHOLE_NUMBER.fullmatch(value) else value
    if isinstance(shape, shapes.DateTimeType):
        return _aware(value)
    if isinstance(shape, shapes.Metadata):
        return _prepared(value, shape.type)
    if isinstance(shape, shapes.UnionType):
        return _prepared_for_union(value, shape)
    fields: tuple[shapes.Field, ...] = getattr(shape, "fields", ())
    if type(value) is list:
        if isinstance(shape, shapes.CollectionType):
            return [_prepared(item, shape.item_type) for item in value]
        types = getattr(shape, "item_types", None) or [field.type for field in fields]
        if len(value) <= len(types):
            return list(map(_prepared, value, types))
    elif type(value) is dict:
        if isinstance(shape, shapes.DictType):
            key_shape, item_shape = shape.key_type, shape.value_type
            return {_prepared(k, key_shape): _prepared(v, item_shape) for k, v in value.items()}
        present = (field for field in fields if field.encode_name in value)
        return value | {f.encode_name: _prepared(value[f.encode_name], f.type) for f in present}
    return value


def _prepared_for_union(value: object, shape: shapes.UnionType) -> object:
    own_shape = {str: shapes.StrType, int: shapes.IntType, float: shapes.FloatType}.get(type(value))
    if own_shape and any(isinstance(member, own_shape) for member in shape.types):
        return value
    for member in shape.types:
        tag_field = getattr(member, "tag_field", None)
        if tag_field and type(value) is dict and value.get(tag_field) != getattr(member, "tag", 0):
            continue
        value = _prepared(value, member)
    return value


def _duration(value: str | float) -> object:
    if isinstance(value, str) and value.lstrip("+-").startswith("P"):
        return value  # ISO 8601, which msgspec reads.
    try:
        return timedelta(microseconds=parse_duration(value))
    except DefinitionError as error:
        raise ValueError(error.problems[0].message) from None


def _aware(value: object) -> datetime:
    moment = msgspec.convert(value, datetime)
    if moment.utcoffset() is None:
        raise ValueError(f"{value} has no time zone")
    return moment


def _custom(wanted: Any, value: object) -> object:
    kind = get_origin(wanted) or wanted
    if isinstance(value, kind):
        return value
    if issubclass(kind, PurePath) and isinstance(value, str):
        return kind(value)
    if needs_pydantic(kind):
        return _validator_for_class(wanted)(value)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    raise ValueError(f"Expected `{kind.__name__}`, got `{type(value).__name__}`")
