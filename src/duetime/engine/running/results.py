"""What becomes of a firing, given how its attempt ended."""

import traceback
from pathlib import Path

from duetime.durations import format_duration
from duetime.engine.running.attempt import Attempt
from duetime.model.policies import DEAD_AFTER_CRASHES, OnCrash, backoff_delay
from duetime.model.work import WorkFailed, WorkSkipped
from duetime.store.states import State
from duetime.store.tables.claims import Claim
from duetime.store.tables.results import AttemptResult, Outcome

LONGEST_TEXT = 16_000
_OUR_CODE = str(Path(__file__).parent.parent)
_AFTER_CRASH = {"rerun": State.RETRYABLE, "dead_letter": State.DEAD, "discard": State.FAILED}


def ending_of(attempt: Attempt, error: BaseException | None) -> AttemptResult:
    """Work that was asked to stop has not completed, even if it returns without complaint."""
    seq, token, job = attempt.claim.seq, attempt.batch.token, attempt.batch.job
    output = attempt.output and storable(attempt.output)
    match attempt.stopped, error:
        case "cancelled", _:
            # The store turns this into `cancelled`, with the name of who asked.
            return AttemptResult(seq, token, State.RETRYABLE, "cancelled", output=output)
        case (("interrupted" | "lost"), _):
            return interruption(seq, token, job.on_crash)._replace(output=output)
        case "timed out", _:
            text = f"timed out after {format_duration(job.timeout or 0)}"
            return _failure(attempt, "timed out", text, None)._replace(output=output)
        case None, None:
            return AttemptResult(seq, token, State.COMPLETED, output=output)
        case None, WorkSkipped():
            return AttemptResult(seq, token, State.SKIPPED, reason=storable(str(error)), refund=1)
    assert error is not None
    return _failure(attempt, "failed", describe_error(error), error)._replace(output=output)


def _failure(
    attempt: Attempt, outcome: Outcome, text: str, error: BaseException | None
) -> AttemptResult:
    claim, retry = attempt.claim, attempt.batch.job.retry
    ending = AttemptResult(claim.seq, attempt.batch.token, State.RETRYABLE, outcome, text)
    failures = attempt.attempt - (claim.revived_at_attempt or 0)
    advice = error if isinstance(error, WorkFailed) else WorkFailed("")
    if advice.retryable and failures < retry.max_attempts:
        return ending._replace(delay=max(backoff_delay(retry, failures), advice.retry_after))
    return ending._replace(
        state=State.DEAD if retry.on_failure == "dead_letter" else State.FAILED,
        reason=f"its last attempt {outcome}" if advice.retryable else "another attempt cannot help",
    )


def interruption(seq: int, token: int, on_crash: OnCrash) -> AttemptResult:
    text = "the runner stopped before it finished"
    reason = None if on_crash == "rerun" else f"{text} (on_crash {on_crash})"
    return AttemptResult(seq, token, _AFTER_CRASH[on_crash], "interrupted", text, reason, refund=1)


def crash(seq: int, token: int, on_crash: OnCrash, earlier_crashes: int) -> AttemptResult:
    text = "its runner died or fell silent"
    ending = AttemptResult(seq, token, _AFTER_CRASH[on_crash], "crashed", text, refund=1, crashed=1)
    if on_crash != "rerun":
        return ending._replace(reason=f"{text} (on_crash {on_crash})")
    if earlier_crashes + 1 >= DEAD_AFTER_CRASHES:
        return ending._replace(state=State.DEAD, reason=f"{text} {DEAD_AFTER_CRASHES} times")
    return ending


def handing_back(claim: Claim, token: int) -> AttemptResult:
    return AttemptResult(claim.seq, token, State(claim.state), refund=1)


def describe_error(error: BaseException) -> str:
    """The traceback from where the user's code begins."""
    if isinstance(error, WorkFailed):
        return storable(str(error))
    trace = error.__traceback__
    while trace and trace.tb_frame.f_code.co_filename.startswith(_OUR_CODE):
        trace = trace.tb_next
    return storable("".join(traceback.format_exception(type(error), error, trace)).rstrip())


def storable(text: str) -> str:
    """Bounded, and free of what a database refuses."""
    if len(text) > LONGEST_TEXT:
        text = f"{text[: LONGEST_TEXT // 2]}\n[…]\n{text[-LONGEST_TEXT // 2 :]}"
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
