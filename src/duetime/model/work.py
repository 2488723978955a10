"""What a schedule or a timer runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol

from duetime.errors import Position, Problem
from duetime.model.fire import LiveFire
from duetime.model.hooks import Hooks
from duetime.model.policies import Retry


class WorkName(NamedTuple):
    kind: str
    """use_case, command, gateway, bespoke, or a front door's own kind."""
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class HostedFirings(Protocol):
    """Claimed firings that wait for a host."""

    def has_waiting(self) -> bool: ...

    def run(self, has_time: Callable[[], bool]) -> int:
        """Attempt them on this thread, asking `has_time` after each. Returns how many."""


class Host(Protocol):
    """Runs its work one attempt at a time, in slices, on a thread that it chooses."""

    def serve(self, firings: HostedFirings) -> bool:
        """Have a slice of them run. False if that is left for whenever the host gets to it."""

    def serve_here(self, firings: HostedFirings) -> bool:
        """Run a slice now, unless this is not the host's thread. It would wait for itself."""


class Work(ABC):
    name: WorkName
    position: Position | None = None
    run_as_sudo: bool = False
    retry: Retry | None = None
    timeout: int | None = None
    limit: str | None = None
    keep_completed: int | None = None
    keep_finished: int | None = None
    keep_result: bool = False
    keep_logs: bool = False
    mail_to: tuple[str, ...] | None = None
    """A crontab's MAILTO. Empty silences its alerts, and None leaves them to the channels."""
    mails_output: bool = False
    """Whether what a successful attempt writes is mailed too, as by cron."""
    shown_as: str | None = None
    """The command line of a job whose name is made up, with its secrets hidden."""
    is_isolated: bool = False
    """Whether it runs in another process, where the application's hooks then run too."""
    formerly: tuple[str, ...] = ()
    is_async: bool = False
    """Whether `run` returns an awaitable."""
    host: Host | None = None
    """What runs it in place of the runner's workers. A runner's works have one between them."""

    @abstractmethod
    def run(self, fire: LiveFire, inputs: Mapping[str, object]) -> object:
        """Make one attempt. Any exception fails it."""

    def check_inputs(self, inputs: Mapping[str, object], *, is_whole: bool = True) -> list[Problem]:
        """What stops these values from being this work's inputs, or some of them."""
        return []

    def refusal(self) -> Problem | None:
        """Why this process must not run the work, though it is well declared."""
        return None

    def learn_hooks(self, hooks: Hooks) -> None:  # noqa: B027 (only isolated work needs them)
        """Called whenever the model is built."""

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
