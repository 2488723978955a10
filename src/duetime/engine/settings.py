"""How a runner runs."""

from dataclasses import dataclass

from duetime.durations import DAY, SECOND, format_duration
from duetime.errors import UsageError
from duetime.model.retention import Retention

MOST_WORKERS = 10_000


@dataclass(frozen=True)
class Settings:
    concurrency: int = 16
    lease: int = 30 * SECOND
    drain: int = 25 * SECOND
    trust_clock: bool = False
    keep_completed: int = 7 * DAY
    keep_finished: int = 30 * DAY

    def __post_init__(self) -> None:
        if type(self.concurrency) is not int or not 1 <= self.concurrency <= MOST_WORKERS:
            raise UsageError(
                f"concurrency must be a whole number from 1 to {MOST_WORKERS:,},"
                f" not {self.concurrency!r}"
            )
        if self.lease < SECOND:
            raise UsageError(f"a lease must be at least 1s, not {format_duration(self.lease)}")

    @property
    def retention(self) -> Retention:
        return Retention(self.keep_completed, self.keep_finished)

    @property
    def heartbeat_interval(self) -> int:
        return min(self.lease // 6, 5 * SECOND)
