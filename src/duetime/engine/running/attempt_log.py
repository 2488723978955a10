"""Saying in the log how attempts ended."""

import logging
from collections import Counter
from collections.abc import Sequence

from duetime.durations import SECOND, roughly
from duetime.engine.log import indented, log
from duetime.engine.running.attempt import Attempt
from duetime.errors import printable
from duetime.store.states import State
from duetime.store.tables.claims import HeldClaim

_MOST_LINES = 20
"""Of each kind, for one batch. Beyond it a count stands in; the store has every one."""


def log_attempts(attempts: Sequence[Attempt]) -> None:
    troubled = [a for a in attempts if a.recorded_as is None or (a.result and a.result.outcome)]
    for attempt in troubled[:_MOST_LINES]:
        _log(attempt, *_trouble(attempt))
    for queue, count in Counter(a.claim.queue for a in troubled[_MOST_LINES:]).items():
        log.warning(
            "%s: %d more attempts did not complete", queue, count, extra={"schedule": queue}
        )
    unkept = [attempt for attempt in attempts if attempt.kept and attempt.kept.why_no_result]
    for attempt in unkept[:_MOST_LINES]:
        _log(attempt, logging.WARNING, f"ran, but {attempt.kept and attempt.kept.why_no_result}")
    if not log.isEnabledFor(logging.INFO):
        return
    put_off = [a for a in attempts if a.verdict and a.result and not a.result.outcome]
    for attempt in put_off[:_MOST_LINES]:
        skipped = "skipped: " if attempt.recorded_as == State.SKIPPED else ""
        _log(attempt, logging.INFO, f"was {skipped}{printable(str(attempt.verdict))[:200]}")
    completed = [attempt for attempt in attempts if attempt.recorded_as == State.COMPLETED]
    counts = Counter([attempt.claim.queue for attempt in completed])
    for queue, count in counts.items():
        if count > _MOST_LINES:
            log.info("%s: completed %d firings", queue, count, extra={"schedule": queue})
    for attempt in completed:
        if counts[attempt.claim.queue] <= _MOST_LINES:
            _log(attempt, logging.INFO, f"completed in {roughly(round(attempt.duration * SECOND))}")


def log_timeout(attempt: Attempt) -> None:
    """Said at once, since a thread that does not listen may never end."""
    _log(attempt, logging.WARNING, "has reached its timeout, and is asked to stop")


def log_ended_claims(held: list[HeldClaim], states: dict[int, State], what: str) -> None:
    for claim in [each for each in held if each.seq in states][:_MOST_LINES]:
        about, status = {"schedule": claim.queue, "firing": claim.id}, states[claim.seq].status
        log.warning("%s: %s %s, and is now %s", claim.queue, claim.id, what, status, extra=about)


def _trouble(attempt: Attempt) -> tuple[int, str]:
    result = attempt.result
    if attempt.recorded_as is None or result is None:
        return logging.WARNING, "was taken over by another runner, so this attempt is not recorded"
    error = indented(result.error) if result.error else ""
    what = f"attempt {attempt.attempt} {result.outcome}"
    match attempt.recorded_as:
        case State.COMPLETED:
            return (
                logging.WARNING,
                f"completed in its transaction, and then {result.outcome}:{error}",
            )
        case State.CANCELLED:
            by = f" by {printable(attempt.cancelled_by)}" if attempt.cancelled_by else ""
            return logging.WARNING, f"was cancelled{by}"
        case State.RETRYABLE:
            if result.delay is None:
                return logging.WARNING, f"was {result.outcome}, and will run again"
            return logging.WARNING, f"{what}; the next is in {roughly(result.delay)}:{error}"
        case State.DEAD:
            return logging.ERROR, f"{what}, and it is now a dead letter:{error}"
        case _:
            return logging.ERROR, f"{what}, and it is discarded:{error}"


def _log(attempt: Attempt, level: int, what: str) -> None:
    about = {
        "schedule": attempt.schedule,
        "firing": attempt.id,
        "target": attempt.target,
        "attempt": attempt.attempt,
        "status": None if attempt.recorded_as is None else attempt.recorded_as.status,
    }
    work = attempt.batch.handler.work
    name = attempt.schedule or work.name.name
    if work.shown_as and level >= logging.WARNING:
        name += f" ({printable(work.shown_as)})"
    log.log(level, "%s: %s %s", name, about["firing"], what, extra=about)
