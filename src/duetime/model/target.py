"""For whom a firing runs."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from duetime.errors import UsageError
from duetime.times import Time

TENANTS = "tenant"
"""The group of targets that `scope per_tenant` fans out to. Other groups are "kind:name"."""
RECURRENCES = "recurrence"
"""Stands for a group under `scope per_recurrence`, whose targets are the schedule's own."""

_LONGEST_ID = 200


@dataclass(frozen=True, slots=True)
class Target:
    """A tenant. It takes part in instants from `since`, by default from when it is added."""

    id: str
    tz: str = "UTC"
    since: Time | None = None
    data: Any = None


def target_id(value: object, what: str = "a target's id") -> str:
    """`value` as stored. Numbers and UUIDs are welcome, since that is what primary keys are."""
    if type(value) is str:
        text = value
    else:
        from uuid import UUID

        if isinstance(value, bool) or not isinstance(value, str | int | UUID):
            raise UsageError(f"{what} must be text, a whole number or a UUID, not {value!r}")
        # Not str(), which would give the name of a string enum's member.
        text = "".join(value) if isinstance(value, str) else str(value)
    if not 0 < len(text) <= _LONGEST_ID:
        raise UsageError(f"{what} must have 1 to {_LONGEST_ID} characters, not {len(text)}")
    if not text.isprintable() and any(c < " " or "\ud800" <= c <= "\udfff" for c in text):
        raise UsageError(f"{what} cannot hold control characters, as {text!r} does")
    return text


def removal_reason(group: str) -> str:
    """Why an unstarted firing is skipped when its target leaves this group."""
    return f"its {group.partition(':')[0]} was removed"


def has_emptied(zone: str | None, occupied: Collection[str]) -> bool:
    """Whether a zone has no targets while others have. It keeps its cursor all the same."""
    return bool(zone and occupied) and zone not in occupied
