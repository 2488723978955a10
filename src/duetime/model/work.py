"""What a schedule or a timer runs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import NamedTuple

from duetime.errors import Position, Problem
from duetime.model.fire import LiveFire
from duetime.model.policies import Retry


class WorkName(NamedTuple):
    kind: str
    """use_case, command, gateway, bespoke, or a front door's own kind."""
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Work(ABC):
    name: WorkName
    position: Position | None = None
    run_as_sudo: bool = False
    retry: Retry | None = None
    timeout: int | None = None
    keep_completed: int | None = None
    keep_finished: int | None = None
    is_async: bool = False
    """Whether `run` returns an awaitable."""
    mutex: str | None = None
    """Works that name the same mutex run one at a time in a runner."""

    @abstractmethod
    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> object:
        """Make one attempt. Any exception fails it."""

    def check_inputs(self, inputs: Mapping[str, object]) -> list[Problem]:
        """What stops these values from being this work's inputs."""
        return []

    def refusal(self) -> Problem | None:
        """Why this process must not run the work, though it is well declared."""
        return None

    def close(self) -> None:  # noqa: B027 (most work holds nothing)
        """Let go of processes and connections. A later `run` may open them again."""


class WorkFailed(Exception):
    """A failed attempt that explains itself: its text is kept in place of a traceback."""

    def __init__(self, message: str, *, retryable: bool = True, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retryable = retryable
        self.retry_after = retry_after
        """The least time to wait before the next attempt."""


class WorkSkipped(Exception):
    """Raised before doing anything, by work that finds it is no longer wanted. Says why."""
