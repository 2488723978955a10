"""What becomes of a firing, given how its attempt ended."""

import contextlib
from pathlib import Path

from duetime.durations import format_duration
from duetime.engine.log import both_ends
from duetime.engine.running.attempt import Attempt
from duetime.errors import StoreUnavailable, format_error
from duetime.model.policies import DEAD_AFTER_CRASHES, OnCrash, backoff_delay
from duetime.model.verdicts import Skip, Snooze, Verdict, verdict_in
from duetime.model.work import WorkFailed, WorkSkipped
from duetime.store.states import State
from duetime.store.tables.claims import Claim, HeldClaim
from duetime.store.tables.results import AttemptResult, Outcome
from duetime.work.hooks import explain_no_yield

LONGEST_TEXT, LONGEST_REASON = 16_000, 500
_OUR_CODE = str(Path(__file__).parents[2])
_AFTER_CRASH = {"rerun": State.RETRYABLE, "dead_letter": State.DEAD, "discard": State.FAILED}
_FINAL = WorkFailed("", retryable=False)
RUNNER_STOPPED = "the runner stopped before it finished"


def result_of(attempt: Attempt, error: BaseException | None) -> AttemptResult | None:
    """None if the work simply completed, which work that was asked to stop never has."""
    trouble = error if isinstance(error, StoreUnavailable) else attempt.store_trouble
    if error is None and not (trouble or attempt.stopped or attempt.output):
        return None
    seq, token, handler = attempt.claim.seq, attempt.batch.token, attempt.batch.handler
    if attempt.stopped == "cancelled":
        # The store turns this into `cancelled`, with the name of who asked.
        result = AttemptResult(seq, token, State.RETRYABLE, "cancelled")
    elif trouble:
        why = storable(f"the database failed it: {trouble}")
        # Work that would be retried after a failure of its own may run again after this one.
        on_crash = "rerun" if _failures(attempt) < handler.retry.max_attempts else handler.on_crash
        result = _cut_short(seq, token, on_crash, "interrupted", why)
        result = result._replace(delay=attempt.batch.context.settings.heartbeat_interval)
    elif attempt.stopped == "timed out":
        text = f"timed out after {format_duration(handler.timeout or 0)}"
        result = _failed(attempt, "timed out", text, None)
    elif attempt.stopped:
        result = _cut_short(seq, token, handler.on_crash, "interrupted", RUNNER_STOPPED)
    elif error is None:
        result = AttemptResult(seq, token, State.COMPLETED)
    elif isinstance(error, WorkSkipped):
        return AttemptResult(seq, token, State.SKIPPED, reason=storable(str(error)), refund=1)
    elif verdict := verdict_in(error):
        attempt.verdict, result = verdict, _as_the_work_says(attempt, verdict)
    else:
        result = _failed(attempt, "failed", describe_error(error), error)
    return result._replace(output=attempt.output and storable(attempt.output))


def _as_the_work_says(attempt: Attempt, verdict: Verdict) -> AttemptResult:
    seq, token = attempt.claim.seq, attempt.batch.token
    reason = storable(verdict.reason[:LONGEST_REASON])
    if isinstance(verdict, Snooze):
        return AttemptResult(
            seq, token, State.RETRYABLE, reason=reason, delay=verdict.delay, refund=1
        )
    if isinstance(verdict, Skip):
        return AttemptResult(seq, token, State.SKIPPED, reason=reason)
    text = verdict.traceback or describe_error(verdict)
    return _failed(attempt, "failed", storable(text), _FINAL)._replace(reason=reason)


def never_committed(attempt: Attempt) -> AttemptResult:
    """For work that returned after `fire.complete`."""
    text = (
        "the work called fire.complete and returned, but that transaction was never committed."
        " Commit it before returning, and call fire.complete again after a rollback."
    )
    return _failed(attempt, "failed", text, None)


def failed_to_describe(attempt: Attempt, error: BaseException) -> AttemptResult:
    """For when `result_of` itself has raised."""
    return _failed(attempt, "failed", storable(format_error(error, error.__traceback__)), None)


def _failures(attempt: Attempt) -> int:
    """If this one fails."""
    return attempt.attempt - (attempt.claim.revived_at_attempt or 0)


def _failed(
    attempt: Attempt, outcome: Outcome, text: str, error: BaseException | None
) -> AttemptResult:
    claim, retry = attempt.claim, attempt.batch.handler.retry
    result = AttemptResult(claim.seq, attempt.batch.token, State.RETRYABLE, outcome, text)
    failures = _failures(attempt)
    advice = error if isinstance(error, WorkFailed) else WorkFailed("")
    if advice.retryable and failures < retry.max_attempts:
        return result._replace(delay=max(backoff_delay(retry, failures), advice.retry_after))
    return result._replace(
        state=State.DEAD if retry.on_failure == "dead_letter" else State.FAILED,
        reason=f"its last attempt {outcome}" if advice.retryable else "another attempt cannot help",
    )


def interrupted(claim: HeldClaim, on_crash: OnCrash, why: str) -> AttemptResult:
    return _cut_short(claim.seq, claim.token, on_crash, "interrupted", why)


def crashed(claim: HeldClaim, on_crash: OnCrash) -> AttemptResult:
    why = "its runner died or fell silent"
    result = _cut_short(claim.seq, claim.token, on_crash, "crashed", why)._replace(crashed=1)
    if on_crash == "rerun" and claim.crashes + 1 >= DEAD_AFTER_CRASHES:
        return result._replace(state=State.DEAD, reason=f"{why} {DEAD_AFTER_CRASHES} times")
    return result


def _cut_short(
    seq: int, token: int, on_crash: OnCrash, outcome: Outcome, why: str
) -> AttemptResult:
    """It costs no attempt. The work may have done anything, so `on_crash` says if it runs again."""
    reason = None if on_crash == "rerun" else f"{why} (on_crash {on_crash})"
    return AttemptResult(seq, token, _AFTER_CRASH[on_crash], outcome, why, reason, refund=1)


def handed_back(claim: Claim, token: int) -> AttemptResult:
    """As if it had never been claimed."""
    return AttemptResult(claim.seq, token, State(claim.state), refund=1)


def describe_error(error: BaseException) -> str:
    """The traceback from where the user's code begins."""
    if isinstance(error, WorkFailed):
        return storable(str(error))
    explain_no_yield(error)
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith((_OUR_CODE, contextlib.__file__)):
        trace = trace.tb_next
    return storable(format_error(error, trace).rstrip())


def storable(text: str) -> str:
    """Bounded, and free of what a database refuses."""
    return without_unstorable(both_ends(text, LONGEST_TEXT))


def without_unstorable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
