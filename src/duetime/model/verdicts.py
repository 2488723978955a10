"""What work raises to say how its firing is to end."""

from duetime.durations import Duration, format_duration
from duetime.model.policies import read_duration


class Verdict(Exception):
    traceback: str | None = None
    """Set if it was raised in another process."""

    def __init__(self, reason: object) -> None:
        super().__init__(reason)
        self.reason = str(reason)

    def __str__(self) -> str:
        return self.reason


class Fail(Verdict):
    """The firing has failed, and another attempt would not help. `on_failure` applies."""

    def __init__(self, reason: object = "the work gave up") -> None:
        super().__init__(reason)


class Skip(Verdict):
    """There is nothing to do, so the firing ends as skipped."""

    def __init__(self, reason: object = "the work had nothing to do") -> None:
        super().__init__(reason)


class Snooze(Verdict):
    """Try again after `delay`. It costs no attempt."""

    def __init__(self, delay: Duration, reason: object = None) -> None:
        self.delay = read_duration("Snooze", delay)
        """In microseconds."""
        snoozed = f"snoozed for {format_duration(self.delay)}"
        self.reason = snoozed if reason is None else f"{snoozed}: {reason}"
        self.args = (delay, reason)


for _each in (Fail, Skip, Snooze):
    _each.__module__ = "duetime"  # As a traceback names it.


def verdict_in(error: BaseException | None) -> Verdict | None:
    """A task group wraps what it raises. If all of that is verdicts, the gravest counts."""
    if not isinstance(error, BaseExceptionGroup):
        return error if isinstance(error, Verdict) else None
    verdicts = list(map(verdict_in, error.exceptions))
    if not all(verdicts):
        return None
    return next(
        each for kind in (Fail, Snooze, Skip) for each in verdicts if isinstance(each, kind)
    )
