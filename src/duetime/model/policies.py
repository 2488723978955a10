"""What a schedule says should happen when things go wrong."""

from dataclasses import dataclass
from typing import Literal, get_args

from duetime.durations import Duration, parse_duration
from duetime.errors import DefinitionError, did_you_mean

OnMisfire = Literal["run_once", "skip", "run_all"]
OnOverlap = Literal["skip", "queue", "allow", "replace"]
AfterOutcome = Literal["completed", "finished"]
OnCrash = Literal["rerun", "dead_letter", "discard"]
OnFailure = Literal["dead_letter", "discard"]
Backoff = Literal["exponential", "linear", "fixed"]

SUSPECT_AFTER_CRASHES = 2
DEAD_AFTER_CRASHES = 5


@dataclass(frozen=True)
class Retry:
    """How often failing work is attempted, and how long to wait between attempts."""

    max_attempts: int = 1
    backoff: Backoff = "exponential"
    delay: Duration = "10s"
    max_delay: Duration = "1h"
    on_failure: OnFailure = "dead_letter"

    def __post_init__(self) -> None:
        if type(self.max_attempts) is not int or not 1 <= self.max_attempts <= 1_000_000:
            raise DefinitionError(
                f"max_attempts cannot be {self.max_attempts!r}",
                "Give a whole number from 1 to 1,000,000. The first attempt counts.",
            )
        require_choice("backoff", self.backoff, get_args(Backoff))
        require_choice("on_failure", self.on_failure, get_args(OnFailure))
        read_duration("delay", self.delay)
        read_duration("max_delay", self.max_delay)


def read_duration(key: str, value: Duration) -> int:
    """As `parse_duration`, with the key named in a refusal."""
    try:
        return parse_duration(value)
    except DefinitionError as error:
        message, fix, *_ = error.problems[0]
        raise DefinitionError(f"{key}: {message}", fix) from None


def require_choice(key: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        advice = f"{did_you_mean(str(value), choices)} The choices are {', '.join(choices)}."
        raise DefinitionError(f"{key} cannot be {value!r}", advice.lstrip())


def backoff_delay(retry: Retry, failures: int) -> int:
    """How long to wait after this many failed attempts."""
    match retry.backoff:
        case "exponential":
            factor = 1 << min(failures - 1, 64)
        case "linear":
            factor = failures
        case "fixed":
            factor = 1
    return min(parse_duration(retry.delay) * factor, parse_duration(retry.max_delay))


ONCE_AND_DISCARD = Retry(on_failure="discard")
"""As cron treats a failure: no second attempt, and no dead letter."""
