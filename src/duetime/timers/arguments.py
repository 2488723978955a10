"""Reading what callers pass to `Timers`, and refusing what makes no sense."""

import reprlib
from datetime import datetime, timedelta

from duetime.durations import LONGEST, SECOND, Duration, parse_duration
from duetime.errors import DefinitionError, UsageError
from duetime.times import EARLIEST, LATEST, Time, parse_time

_PLAIN_NUMBERS = (float, int)
_LONGEST = LONGEST / SECOND
_EARLIEST = EARLIEST / SECOND
_LATEST = LATEST / SECOND


class WrongType(UsageError, TypeError):
    """An argument is not the kind of thing that the call takes."""

    @classmethod
    def of(cls, argument: str, value: object, expected: str) -> "WrongType":
        return cls(f"{argument} must be {expected}, not {reprlib.repr(value)}")


def seconds_in(duration: Duration, argument: str) -> float:
    if type(duration) in _PLAIN_NUMBERS and 0 <= duration <= _LONGEST:  # type: ignore[operator]
        return duration  # type: ignore[return-value]
    if isinstance(duration, bool) or not isinstance(duration, Duration):
        raise WrongType.of(argument, duration, 'seconds, a timedelta or text such as "90s"')
    if not isinstance(duration, str | timedelta) and not duration >= 0:
        raise UsageError(f"{argument} must be zero or more seconds, not {duration}")
    try:
        return parse_duration(duration) / SECOND
    except DefinitionError as error:
        message, fix, *_ = error.problems[0]
        raise UsageError(f"{argument}: {message}. {fix}") from None


def unix_seconds(when: Time) -> float:
    """A number is kept as given, so that `scheduled_time` compares equal to it."""
    if type(when) in _PLAIN_NUMBERS and _EARLIEST <= when <= _LATEST:  # type: ignore[operator]
        return when  # type: ignore[return-value]
    if isinstance(when, bool) or not isinstance(when, Time):
        raise WrongType.of("when", when, "Unix seconds, an aware datetime or RFC 3339 text")
    micros = parse_time(when)
    return micros / SECOND if isinstance(when, str | datetime) else float(when)


def not_callable(argument: str, value: object) -> WrongType:
    problem = WrongType.of(argument, value, "callable")
    return WrongType(f"{problem}. Pass the function itself, without calling it.")
