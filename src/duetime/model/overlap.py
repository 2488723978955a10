"""Whether a due firing may still start."""

from duetime.model.schedule import Schedule


def too_late(schedule: Schedule, instant: int, due_at: int, now: int) -> str | None:
    """Why a first try may no longer start, if so."""
    if schedule.start_within is not None and now > due_at + schedule.start_within:
        return "start_within passed before it could start"
    if schedule.deadline is not None and now >= instant + schedule.deadline:
        return "its deadline passed before it could start"
    return None
