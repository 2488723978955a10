"""One line in the log for each minute that held more than the host could run."""

import threading
from collections import Counter, defaultdict

from duetime.durations import SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.log import log
from duetime.engine.service import Service
from duetime.errors import Advice
from duetime.plurals import counted
from duetime.times import format_time

_QUIET = 3 * SECOND
"""A minute's rest is skipped in several transactions. It is over when none follows in this time."""


class OverloadLog(Service):
    poll = 60 * SECOND

    def __init__(self, context: RunnerContext) -> None:
        super().__init__()
        self._context = context
        self._skipped: dict[int, Counter[str]] = defaultdict(Counter)
        self._quiet_at: dict[int, int] = {}
        self._lock = threading.Lock()

    def add(self, schedule: str, instant: int, count: int) -> None:
        with self._lock:
            self._skipped[instant][schedule] += count
            self._quiet_at[instant] = self._context.monotonic() + _QUIET
        self.wake()

    def step(self) -> int | None:
        now = self._context.monotonic()
        with self._lock:
            for instant in [each for each, at in self._quiet_at.items() if at <= now]:
                self._log(instant)
            return min((at - now for at in self._quiet_at.values()), default=None)

    def close(self) -> None:
        with self._lock:
            for instant in list(self._quiet_at):
                self._log(instant)

    def _log(self, instant: int) -> None:
        del self._quiet_at[instant]
        counts = self._skipped.pop(instant)
        [(worst, _)], others = counts.most_common(1), len(counts) - 1
        log.warning(
            "%s: skipped %s of %s, for which the minute had no time. %s says what to do.",
            f"{worst} and {counted(others, 'other schedule')}" if others else worst,
            counted(counts.total(), "firing"),
            format_time(instant),
            Advice("app.report()", cli="`duetime report`"),
            extra={"schedule": worst},
        )
