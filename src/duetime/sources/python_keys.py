"""The keywords that `@app.use_case` and `@app.schedule` take."""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, time, timedelta, tzinfo
from functools import partial
from typing import Any, Literal, TypedDict

from duetime.cadence.business.holidays import Holidays
from duetime.durations import Duration
from duetime.model import keys
from duetime.model.policies import (
    AfterOutcome,
    OnCrash,
    OnMisfire,
    OnOverlap,
    Retry,
    read_duration,
    require_choice,
)
from duetime.work.pydantic_models import PydanticModel


class UseCaseKeys(TypedDict, total=False):
    run_as_sudo: bool
    retry: Retry | Mapping[str, Any] | None
    timeout: Duration | None
    limit: str | None
    keep_completed: Duration | None
    keep_finished: Duration | None
    keep_result: bool | None
    keep_logs: bool | None
    isolation: Literal["thread", "process"] | None
    formerly: str | Sequence[str] | None


class ScheduleKeys(TypedDict, total=False):
    """The keys of a schedule file. None is the same as leaving one out."""

    cron: str | None
    rrule: str | None
    every: str | int | float | timedelta | None
    calendar_unit: Literal["day", "week", "month", "quarter", "year"] | None
    at: str | time | date | Sequence[str | time] | None
    day_of_week: str | Sequence[str] | None
    day_of_month: str | int | Sequence[str | int] | None
    business_day: str | int | Sequence[str | int] | None
    holidays: str | Holidays | None
    on_holiday: Literal["skip", "next", "previous", "next_in_month"] | None
    starting: str | date | None
    until: str | date | None
    after: str | None
    after_outcome: AfterOutcome | None
    tz: str | tzinfo | None
    scope: Literal["global", "per_tenant", "per_recurrence"] | None
    min_interval: Duration | None
    stagger: Duration | None
    grace: Duration | None
    start_within: Duration | None
    timeout: Duration | None
    on_misfire: OnMisfire | None
    on_overlap: OnOverlap | None
    on_crash: OnCrash | None
    retry: Retry | Mapping[str, Any] | None
    max_concurrency: int | None
    limit: str | None
    keep_completed: Duration | None
    keep_finished: Duration | None
    keep_result: bool | None
    keep_logs: bool | None
    use_case: str | Callable[..., object] | None
    command: str | None
    gateway: str | None
    bespoke: str | None
    input: Mapping[str, object] | PydanticModel | None
    run_as_sudo: bool | None
    enabled: bool | None
    formerly: str | Sequence[str] | None
    systems: str | Sequence[str] | None
    doc: str | None


def _is_isolated(key: str, value: object) -> bool:
    require_choice(key, value, ("thread", "process"))
    return value == "process"


USE_CASE_READERS: dict[str, keys.Reader] = {
    "run_as_sudo": keys.read_flag,
    "retry": lambda _, value: keys.read_retry(value, {}),
    "timeout": keys.read_length,
    "limit": keys.READERS["limit"],
    "keep_completed": read_duration,
    "keep_finished": read_duration,
    "keep_result": keys.read_flag,
    "keep_logs": keys.read_flag,
    "isolation": _is_isolated,
    "formerly": partial(keys.read_names, "use case"),
}
