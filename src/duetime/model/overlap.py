"""Whether a due firing may start."""

from enum import Enum, auto

from duetime.model.policies import OnOverlap
from duetime.model.schedule import Schedule


class Verdict(Enum):
    WAIT = auto()
    SKIP = auto()


def overlap_verdict(policy: OnOverlap, *, first_try: bool) -> Verdict:
    """For a firing whose target has another that is running, or an earlier one unfinished.

    Only a `first_try` at a planned instant can be skipped. A retry has already begun, and someone
    asked for a replay, a backfill or a revived dead letter.
    """
    return Verdict.SKIP if policy == "skip" and first_try else Verdict.WAIT


def too_late(schedule: Schedule, instant: int, due_at: int, now: int) -> str | None:
    """Why a first try may no longer start, if so."""
    if schedule.start_within is not None and now > due_at + schedule.start_within:
        return "start_within passed before it could start"
    if schedule.deadline is not None and now >= instant + schedule.deadline:
        return "its deadline passed before it could start"
    return None
