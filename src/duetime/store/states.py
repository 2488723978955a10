"""How a firing's status is stored."""

from enum import IntEnum

from duetime.status import Status


class State(IntEnum):
    """The numbers are stored, and their order is part of the indexes' definitions."""

    NEW = 0
    RETRYABLE = 1
    """Started before, and waiting for another attempt."""
    RUNNING = 2
    PARKED = 3
    """Waiting behind another firing for the same target, where the dispatcher does not look."""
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
