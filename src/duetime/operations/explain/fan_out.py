"""Explaining a fan-out as a whole: under `tz target`, one local time in all its zones."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import msgspec

from duetime.errors import Advice
from duetime.model.identity import extra_key
from duetime.model.spread import PLACES
from duetime.operations.explain import waiting
from duetime.operations.explain.case import Case
from duetime.operations.explain.explanation import Explanation
from duetime.operations.explain.pruned import pruned_answer, under_which_setting
from duetime.operations.explain.recorded import explain_unfinished
from duetime.operations.phrases import tally
from duetime.operations.records import Firing, LedgerEntry
from duetime.plurals import counted, some_of
from duetime.status import Status
from duetime.store.reports.history import FiringRow
from duetime.store.reports.occurrences import OccurrenceQueries
from duetime.store.tables.ledger import LedgerRow
from duetime.store.tables.targets import Audience

_MOST_NAMED = 50


class _Counts(NamedTuple):
    made: Counter[Status]
    """Of every firing that is known of, pruned or not."""
    keys: list[int]
    instants: list[int] | None
    """None if they come from the occurrence's record, and so are of all that have its keys."""
    has_rows: bool


def explain_fan_out(case: Case) -> Explanation | None:
    begun = [each for each in case.in_all_zones if each.at <= max(case.now, case.at)]
    made, keys, instants, has_rows = _count(case, begun)
    unreached = _yet_to_reach(begun)
    if not has_rows and not unreached:
        return pruned_answer(case, made) if made and case.is_pruned and instants is None else None
    counts = made + Counter({Status.PENDING: unreached})
    is_all_completed = made[Status.COMPLETED] == made.total()
    rows = []
    if not is_all_completed:
        seqs = case.queries.not_completed(case.name, keys, instants, _MOST_NAMED)
        rows = case.tx.history.rows(seqs)
    known = {drop.seq: drop for each in begun for drop in each.drops}
    drops = [drop for drop in known.values() if _still_stands(begun, drop, counts.total())]
    by_status = {status: counts[status] for status in Status if counts[status]}
    pruned = _pruned(begun)
    is_count_lost = case.is_pruned and not pruned and instants is not None
    message = _extent(case, counted(counts.total(), case.kind), is_count_lost)
    if case.schedule.follows_targets and case.zones:
        message += f" in {_zones_of(begun)}"
    message += f": {tally(by_status)}."
    message += "".join(f" {_dropped_for(drop)}" for drop in drops[:5])
    if is_count_lost:
        message += f" Any others were pruned{under_which_setting(case, ())}."
    elif pruned:
        message += (
            f" The records of {tally(pruned)} were pruned{under_which_setting(case, pruned)}."
        )
    elif case.is_pruned:
        message += " Some of the records were pruned."
    if coming := case.in_all_zones[len(begun) :]:
        message += f" That local time is still to come in {_zones_of(coming)}."
    if counts[Status.RUNNING]:
        answer = case.answer("running", message)
    elif counts[Status.PENDING]:
        answer = _what_the_rest_await(case, begun, rows)
        answer = replace(answer, message=f"{message} For the rest: {answer.message}")
    else:
        answer = case.answer(
            "completed" if is_all_completed and not drops else "incomplete", message
        )
    if answer.verdict != "completed" and not answer.advice:
        answer = replace(answer, advice=_how_to_ask_about_one(case))
    return replace(
        answer,
        counts=by_status,
        not_completed=list(map(Firing.of, rows)),
        dropped=list(map(LedgerEntry.of, drops[:_MOST_NAMED])),
    )


def _count(case: Case, begun: list[Case]) -> _Counts:
    """Recurrences have no records, and nor has what an older release made."""
    keys = [*case.own_keys, extra_key(case.at)]
    records = OccurrenceQueries(case.tx.session).counts(case.name, keys)
    unrecorded = [key for key in keys if key not in records]
    if records and not case.queries.has_firings(case.name, unrecorded):
        made = sum((each.counts for each in records.values()), Counter[Status]())
        return _Counts(made, keys, None, case.queries.has_firings(case.name, keys))
    # Another zone may have another occurrence at the same instant.
    keys = case.keys if len(begun) == 1 else keys
    instants, left = [each.at for each in begun], Counter[Status]()
    for state, count in case.queries.count_by_state(case.name, keys, instants).items():
        left[state.status] += count
    return _Counts(left + _pruned(begun), keys, instants, bool(left))


def _pruned(begun: list[Case]) -> Counter[Status]:
    return sum((each.pruned.at(each.at) for each in begun), Counter[Status]())


def _zones_of(cases: list[Case]) -> str:
    return some_of([zone.name for case in cases for zone in case.zones])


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


def _yet_to_reach(begun: list[Case]) -> int:
    tx, by_zone = begun[0].tx, Counter[str]()
    for row in (row for case in begun for row in case.expansions):
        count = tx.expansions.count_remaining(row, tx.schedules.definition(row.revision))
        by_zone[row.zone] = max(by_zone[row.zone], count)
    return by_zone.total()


def _what_the_rest_await(case: Case, begun: list[Case], rows: list[FiringRow]) -> Explanation:
    if pending := [row for row in rows if row.state.status == Status.PENDING]:
        return explain_unfinished(case, min(pending, key=lambda row: row.ready_at))
    due_at = min((row.due_at for each in begun for row in each.expansions), default=case.now)
    return waiting.for_the_switch(case) or waiting.to_start(case, due_at)


def _ids_in(drop: LedgerRow) -> list[str]:
    ids: list[str] = msgspec.json.decode(drop.targets or "{}").get("ids", [])
    return ids


def _still_stands(begun: list[Case], drop: LedgerRow, firings: int) -> bool:
    """A firing beats the ledger: someone may have backfilled what was dropped."""
    case = next(each for each in begun if drop in each.drops)
    if ids := _ids_in(drop):
        return not all(case.queries.firings_of(case.name, case.keys, id) for id in ids)
    group, follows = case.schedule.group, case.schedule.follows_targets
    assert group is not None
    audiences = (
        Audience(group, zone.name if follows else None, each.at, False)
        for each in begun
        for zone in each.zones
    )
    return firings < sum(case.tx.targets.count_among(each, range(PLACES)) for each in audiences)


def _dropped_for(drop: LedgerRow) -> str:
    ids = _ids_in(drop)
    whom = f" for {some_of(ids)}" if ids else f" in {drop.zone}" if drop.zone else ""
    return f"Dropped{whom}: {drop.detail}."
