from __future__ import annotations

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial, wraps
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Literal
from uuid import UUID

import pytest

from duetime.errors import DefinitionError
from duetime.model.work import WorkFailed, WorkName
from duetime.work.conversion import converter_for
from duetime.work.function import FunctionWork

if TYPE_CHECKING:
    import datetime as dt

    from stubs_only import Customer

FIRE = SimpleNamespace(on_cancel=lambda stop: None)
HOUR = timedelta(hours=1)


@dataclass
class Policy:
    keep: timedelta | None


def work(function):
    return FunctionWork(WorkName("use_case", "Job"), function)


def outcome(function, **inputs):
    job = work(function)
    assert job.check_inputs(inputs) == []
    result = job.run(FIRE, inputs)
    return asyncio.run(result) if job.is_async else result


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (timedelta, "1h", HOUR),
        (timedelta, 3600, HOUR),
        (timedelta, "PT1H", HOUR),
        (timedelta | None, None, None),
        (Annotated[timedelta, "doc"], "1h", HOUR),
        (dict[str, list[timedelta | None]], {"a": ["1h", None]}, {"a": [HOUR, None]}),
        (tuple[int, timedelta], ["1", "1h"], (1, HOUR)),
        (Policy, {"keep": "1h"}, Policy(HOUR)),
        (int, "42", 42),
        (int | str, "42", "42"),
        (float, 1, 1.0),
        (UUID | int, str(UUID(int=1)), UUID(int=1)),
        (Path, "a/b", Path("a/b")),
        (datetime, "2026-01-01T00:00:00Z", datetime(2026, 1, 1, tzinfo=UTC)),
    ],
)
def test_conversions(annotation, value, expected):
    assert repr(converter_for(annotation)(value)) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (int, "007"),
        (int, True),
        (int, 1.5),
        (str, 1),
        (bool, "true"),
        (timedelta, "soon"),
        (datetime, "2026-01-01T00:00:00"),
        (list[datetime], [datetime.fromisoformat("2026-01-01")]),
        (Literal["a"], "b"),
        (int | None, "x"),
    ],
)
def test_conversion_is_strict(annotation, value):
    with pytest.raises(ValueError):
        converter_for(annotation)(value)


def test_every_kind_of_parameter_is_served():
    def job(first: int, /, fire, *, second: timedelta = HOUR, **others: int):
        return first, fire, second, others

    assert outcome(job, first="1", third="3") == (1, FIRE, HOUR, {"third": 3})
    assert outcome(lambda fire: fire) is FIRE


def test_annotations_that_only_a_type_checker_imports():
    def job(keep: dt.timedelta | None, customer: Customer):
        return keep, customer

    assert outcome(job, keep="1h", customer="c") == (HOUR, "c")


async def double(keep: timedelta, times: int = 2):
    return keep * times


class Doubler:
    async def __call__(self, keep: timedelta):
        return keep * 2


@wraps(double)
def passes_it_on(*args, **kwargs):
    return double(*args, **kwargs)


@wraps(double)
def runs_it(*args, **kwargs):
    return asyncio.run(double(*args, **kwargs))


@pytest.mark.parametrize(
    "function", [double, partial(double, times=2), Doubler(), passes_it_on, runs_it]
)
def test_coroutines_are_found_behind_any_wrapper(function):
    assert work(function).is_async
    assert outcome(function, keep="1h") == 2 * HOUR


def test_generators_are_refused():
    def job():
        yield

    with pytest.raises(DefinitionError, match="generator"):
        work(partial(job))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [({"keep": "soon"}, "does not fit"), ({}, "missing"), ({"kep": 1}, "Did you mean keep")],
)
def test_bad_inputs_fail_for_good(inputs, cause):
    with pytest.raises(WorkFailed, match=cause) as caught:
        work(double).run(FIRE, inputs)
    assert not caught.value.retryable
