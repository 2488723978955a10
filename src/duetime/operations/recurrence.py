"""Recurrences as users give them and see them."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from duetime.cadence.business.holidays import Holidays
    from duetime.operations.records import Firing
    from duetime.work.pydantic_models import PydanticModel


@dataclass(frozen=True, slots=True)
class Recurrence:
    """A cadence of a `per_recurrence` schedule. duetime fills in `schedule`, `next_at`, `last`."""

    key: str
    cadence: str
    tz: str | tzinfo = "UTC"
    input: "Mapping[str, Any] | PydanticModel | None" = field(default=None, hash=False)
    owner: str | None = None
    _: KW_ONLY
    holidays: "str | Holidays | None" = None
    """It comes back as `Holidays`, unless that would hold only a code."""
    on_holiday: str | None = None
    schedule: str | None = None
    paused: bool = False
    """`put_many` pauses one that says True. False resumes none."""
    next_at: datetime | None = None
    """Its next instant, in UTC. None while it is paused, and once it has ended."""
    last: "Firing | None" = None
    """Its latest firing, until that is pruned."""
