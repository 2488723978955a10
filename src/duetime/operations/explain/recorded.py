"""Explaining one firing."""

from dataclasses import replace

from duetime.durations import roughly
from duetime.errors import gist
from duetime.model.identity import Origin
from duetime.model.spread import target_hash
from duetime.operations import steps
from duetime.operations.explain import waiting
from duetime.operations.explain.case import Case
from duetime.operations.explain.explanation import Explanation
from duetime.operations.records import Firing, PastAttempt
from duetime.store.reports.history import FiringRow
from duetime.store.states import State
from duetime.times import format_time


def explain_firing(case: Case) -> Explanation | None:
    rows = case.queries.firings_of(case.name, case.keys, case.target)
    exact = [row for row in rows if row.instant == case.at]
    same_wall_time = [row for row in rows if row.occurrence_key in case.own_keys]
    if not (row := next(iter(exact + same_wall_time), None)):
        return None
    answer = _ended(case, row) if row.state > State.PARKED else explain_unfinished(case, row)
    message = answer.message
    if not exact:
        message = (
            f"That wall time already had its firing, at {format_time(row.instant)}, before a change"
            f" of zone. {message}"
        )
    if row.origin in (Origin.BACKFILLED, Origin.BY_HAND):
        message += f" It was {'fired by hand' if row.origin == Origin.BY_HAND else 'backfilled'}."
    attempts = list(map(PastAttempt.of, case.tx.history.attempts(row.seq)))
    return replace(answer, message=message, firing=Firing.of(row), attempts=attempts)


def _ended(case: Case, row: FiringRow) -> Explanation:
    match row.state:
        case State.COMPLETED:
            started, finished = row.started_at or row.due_at, row.finished_at or row.due_at
            which = f" on attempt {row.attempts}" if row.attempts > 1 else ""
            return case.answer(
                "completed",
                f"It ran and completed{which}, starting {roughly(max(0, started - row.due_at))}"
                f" after it was due and taking {roughly(finished - started)}.",
            )
        case State.SKIPPED if row.attempts:
            return case.answer("skipped", f"It started, and was then skipped: {row.reason}.")
        case State.SKIPPED:
            return case.answer("skipped", f"It was skipped: {row.reason}.")
        case State.CANCELLED:
            reason = (row.reason or "").removeprefix("cancelled ")
            how = f" {reason}" if reason.startswith("by ") else f": {reason}"
            return case.answer("cancelled", f"It was cancelled{how}.")
    fate = "is a dead letter" if row.state == State.DEAD else "was discarded"
    cause = f" {gist(row.error)}" if row.error and f"Fail: {row.reason}" not in row.error else ""
    return case.answer(
        "failed",
        f"It ran, failed and {fate}: {row.reason}.{cause}",
        "To run it again: " + steps.retry(row.id),
    )


def explain_unfinished(case: Case, row: FiringRow) -> Explanation:
    if row.state == State.RUNNING:
        return _running(case, row)
    if held := waiting.for_the_switch(case):
        return held
    if row.state == State.PARKED:
        key = (case.name, target_hash(row.target), row.target)
        running = [each.running_seq for each in case.tx.claims.blockers([key]) if each.running_seq]
        rival = next((each.id for each in case.tx.history.rows(running)), "an earlier firing")
        message = f"It is waiting for {rival} to finish, since the two may not overlap."
        return waiting.or_for_a_runner(case, case.answer("waiting", message, "", "overlap"))
    if row.state == State.RETRYABLE and row.ready_at > case.now:
        what = f"It was {row.reason}" if row.reason else f"Attempt {row.attempts} failed"
        message = f"{what}, and it is waiting for a retry {waiting.coming(case, row.ready_at)}."
        advice = "To retry now: " + steps.retry(row.id)
        return waiting.or_for_a_runner(case, case.answer("waiting", message, advice, "retry"))
    return waiting.to_start(case, row.ready_at)


def _running(case: Case, row: FiringRow) -> Explanation:
    holder = case.queries.runner_of(row.seq)
    runner = next((each for each in case.tx.runners.all() if each.id == holder), None)
    if runner and runner.is_live(case.now):
        elapsed = roughly(case.now - (row.started_at or case.now))
        message = f"It is running: attempt {row.attempts} began {elapsed} ago on {runner.name}."
        return case.answer("running", message)
    message = "It began, but its runner fell silent. It is waiting for a runner to take it over."
    return case.answer(
        "waiting", message, "" if case.has_runner else waiting.START_A_RUNNER, "runner"
    )
