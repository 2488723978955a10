"""Whether a due firing may still start."""

from duetime.model.schedule import Schedule

MINUTE_ENDED = "its minute ended, so its deadline passed before it could start"
REPLACED = "a newer firing replaced it before it could start"
ITS_REPLACEMENT = "its replacement"
"""With that firing's id, it is who cancelled one that had begun."""


def is_past_deadline(schedule: Schedule, instant: int, now: int) -> bool:
    return schedule.deadline is not None and now >= instant + schedule.deadline


def too_late(schedule: Schedule, instant: int, due_at: int, now: int) -> str | None:
    """Why a first try may no longer start, if so."""
    if schedule.start_within is not None and now > due_at + schedule.start_within:
        return "start_within passed before it could start"
    return MINUTE_ENDED if is_past_deadline(schedule, instant, now) else None
