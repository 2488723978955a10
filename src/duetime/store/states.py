"""How a firing's status is stored. Statements use the numbers, to match the partial indexes."""

from enum import IntEnum

from duetime.status import Status


class State(IntEnum):
    NEW = 0
    RETRYABLE = 1
    """Begun before, and awaiting another attempt."""
    RUNNING = 2
    PARKED = 3
    """Queued behind another firing for the same target, and out of the dispatcher's sight."""
    COMPLETED = 4
    FAILED = 5
    DEAD = 6
    SKIPPED = 7
    CANCELLED = 8

    @property
    def status(self) -> Status:
        return Status.__members__.get(self.name, Status.PENDING)


def states_of(status: Status) -> list[State]:
    return [state for state in State if state.status is status]
