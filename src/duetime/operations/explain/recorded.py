"""Explaining an instant that has firings: one, or a fan-out's many."""

from collections import Counter
from dataclasses import replace

import msgspec

from duetime.durations import roughly
from duetime.errors import Advice, gist
from duetime.model.identity import Origin
from duetime.model.spread import PLACES, target_hash
from duetime.operations import steps
from duetime.operations.explain import waiting
from duetime.operations.explain.case import Case
from duetime.operations.explain.explanation import Explanation
from duetime.operations.explain.pruned import under_which_setting
from duetime.operations.phrases import tally
from duetime.operations.records import Firing, LedgerEntry, PastAttempt
from duetime.plurals import counted, some_of
from duetime.status import Status
from duetime.store.reports.history import FiringRow
from duetime.store.states import State
from duetime.store.tables.ledger import LedgerRow
from duetime.store.tables.targets import Audience
from duetime.times import format_time

_MOST_NAMED = 50


def explain_firing(case: Case) -> Explanation | None:
    rows = case.queries.firings_of(case.name, case.keys, case.target)
    exact = [row for row in rows if row.instant == case.at]
    same_wall_time = [row for row in rows if row.occurrence_key in case.own_keys]
    if not (row := next(iter(exact + same_wall_time), None)):
        return None
    answer = _ended(case, row) if row.state > State.PARKED else _unfinished(case, row)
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


def _unfinished(case: Case, row: FiringRow) -> Explanation:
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


def explain_fan_out(case: Case) -> Explanation | None:
    counts: Counter[Status] = Counter()
    for state, count in case.queries.count_by_state(case.name, case.keys, case.at).items():
        counts[state.status] += count
    unreached, pruned = _yet_to_reach(case), case.pruned.at(case.at)
    if not counts and not unreached:
        return None
    counts += pruned
    recorded, completed = counts.total(), counts[Status.COMPLETED]
    counts[Status.PENDING] += unreached
    seqs = []
    if recorded > completed:
        seqs = case.queries.not_completed(case.name, case.keys, case.at, _MOST_NAMED)
    rows = case.tx.history.rows(seqs)
    drops = [drop for drop in case.drops if _still_stands(case, drop, counts.total())]
    by_status = {status: counts[status] for status in Status if counts[status]}
    is_count_lost = case.is_pruned and not pruned
    message = _extent(case, counted(counts.total(), case.kind), is_count_lost)
    if case.schedule.follows_targets and case.zones:
        message += f" in {some_of([zone.name for zone in case.zones])}"
    message += f": {tally(by_status)}."
    message += "".join(f" {_dropped_for(drop)}" for drop in drops[:5])
    if is_count_lost:
        message += f" Any others were pruned{under_which_setting(case, ())}."
    elif pruned:
        message += (
            f" The records of {tally(pruned)} were pruned{under_which_setting(case, pruned)}."
        )
    if counts[Status.RUNNING]:
        answer = case.answer("running", message)
    elif counts[Status.PENDING]:
        answer = _what_the_rest_await(case, rows)
        answer = replace(answer, message=f"{message} For the rest: {answer.message}")
    else:
        is_whole = completed == recorded and not drops
        answer = case.answer("completed" if is_whole else "incomplete", message)
    if answer.verdict != "completed" and not answer.advice:
        answer = replace(answer, advice=_how_to_ask_about_one(case))
    return replace(
        answer,
        counts=by_status,
        not_completed=list(map(Firing.of, rows)),
        dropped=list(map(LedgerEntry.of, drops[:_MOST_NAMED])),
    )


def _extent(case: Case, targets: str, is_count_lost: bool) -> str:
    if is_count_lost:
        return f"What is left of its history covers {targets}"
    if case.schedule.is_per_recurrence:
        return f"That is an instant of {targets}"
    return f"It fanned out to {targets}"


def _how_to_ask_about_one(case: Case) -> str:
    how = Advice("Pass target=", cli="Add --target ID", page="Give a target")
    if case.schedule.is_per_recurrence:
        how = Advice("Pass its key as target=", cli="Add --target KEY", page="Give a key")
    return how + f" to ask about one {case.kind}."


def _yet_to_reach(case: Case) -> int:
    by_zone: Counter[str] = Counter()
    for row in case.expansions:
        schedule = case.tx.schedules.definition(row.revision)
        count = case.tx.expansions.count_remaining(row, schedule)
        by_zone[row.zone] = max(by_zone[row.zone], count)
    return by_zone.total()


def _what_the_rest_await(case: Case, rows: list[FiringRow]) -> Explanation:
    if pending := [row for row in rows if row.state.status == Status.PENDING]:
        return _unfinished(case, min(pending, key=lambda row: row.ready_at))
    due_at = min((expansion.due_at for expansion in case.expansions), default=case.now)
    return waiting.for_the_switch(case) or waiting.to_start(case, due_at)


def _ids_in(drop: LedgerRow) -> list[str]:
    ids: list[str] = msgspec.json.decode(drop.targets or "{}").get("ids", [])
    return ids


def _still_stands(case: Case, drop: LedgerRow, firings: int) -> bool:
    """A firing beats the ledger: someone may have backfilled what was dropped."""
    if ids := _ids_in(drop):
        return not all(case.queries.firings_of(case.name, case.keys, id) for id in ids)
    group, follows = case.schedule.group, case.schedule.follows_targets
    assert group is not None
    audiences = (Audience(group, z.name if follows else None, case.at, False) for z in case.zones)
    return firings < sum(case.tx.targets.count_among(each, range(PLACES)) for each in audiences)


def _dropped_for(drop: LedgerRow) -> str:
    ids = _ids_in(drop)
    whom = f" for {some_of(ids)}" if ids else f" in {drop.zone}" if drop.zone else ""
    return f"Dropped{whom}: {drop.detail}."
