"""Explaining a time that has no firing. The first reason that applies is the answer."""

from duetime.cadence.full_text import cadence_in_full
from duetime.model.planning import plan
from duetime.model.timeline import Timeline
from duetime.operations import steps
from duetime.operations.explain import waiting
from duetime.operations.explain.case import Case
from duetime.operations.explain.explanation import Explanation
from duetime.operations.explain.pruned import explain_pruned
from duetime.operations.records import LedgerEntry
from duetime.times import format_time, to_datetime


def explain_absence(case: Case) -> Explanation:
    reasons = (
        _not_an_instant,
        _in_a_fan_out,
        disabled,
        dropped,
        retired,
        _not_owed,
        explain_pruned,
        _unplanned,
    )
    for reason in reasons:
        if answer := reason(case):
            return answer
    if case.is_whole_fan_out:
        return case.answer("not_owed", f"No {case.kind} took part in that instant.")
    if case.schedule.group and not case.member:
        return case.answer("not_owed", f"It has no firing, and the {case.kind} has been removed.")
    guess = f" The {case.kind} may have had another zone then."
    return no_record(case, guess if case.schedule.follows_targets else "")


def no_record(case: Case, guess: str = "") -> Explanation:
    message = f"Planning has passed it, and there is no firing or ledger entry.{guess}"
    return case.answer("unrecorded", message, how_to_run(case))


def _not_an_instant(case: Case) -> Explanation | None:
    if case.zones:
        return None
    zones = case.zones_asked_in()
    return no_instant_in(case, zones[0].name if len(zones) == 1 else f"any {case.kind}'s zone")


def no_instant_in(case: Case, where: str) -> Explanation:
    around = (case.past.instant_by(case.at - 1), case.past.instant_after(case.at))
    nearest = [time for time in around if time is not None]
    rule = case.schedule.rule
    cadence = cadence_in_full(rule)
    where = rule.own_zone.name if rule.own_zone else where
    message = f"That is not an instant of the cadence ({cadence}) in {where}."
    if nearest:
        message += f" Nearest: {' and '.join(map(format_time, nearest))}."
    return case.answer("not_an_instant", message, nearest=list(map(to_datetime, nearest)))


def _in_a_fan_out(case: Case) -> Explanation | None:
    if not case.target or not case.expansions:
        return None
    return waiting.for_the_switch(case) or waiting.to_start(case, _due_at(case))


def disabled(case: Case) -> Explanation | None:
    term = case.past.term_at(case.at)
    governs = term.schedule is not None if term else case.at > case.now
    if case.schedule.enabled or not governs:
        return None
    tense = "has `enabled false`" if case.at > case.now else "had `enabled false` then"
    message = f"The schedule {tense}, and such instants are dropped."
    return case.answer("disabled", message, dropped=list(map(LedgerEntry.of, case.drops)))


def dropped(case: Case) -> Explanation | None:
    # When only some targets were dropped and none has a firing, the others were pruned.
    whole = [drop for drop in case.drops if case.target or not drop.targets or not case.is_pruned]
    if not whole:
        return None
    drop = whole[0]
    by = f" by {drop.actor}" if drop.actor else " by a runner"
    message = f"It was dropped{by} at {format_time(drop.recorded_at)}: {drop.detail}."
    upstream = case.schedule.after
    advice = (
        f"It follows if {upstream} is fired for that instant." if upstream else how_to_run(case)
    )
    return case.answer("dropped", message, advice, dropped=[LedgerEntry.of(drop)])


def retired(case: Case) -> Explanation | None:
    if not (term := case.past.term_at(case.at)) or term.schedule:
        return None
    return case.answer("not_owed", f"The schedule was retired at {format_time(term.since)}.")


def _not_owed(case: Case) -> Explanation | None:
    terms, term = case.past.terms, case.past.term_at(case.at)
    if not terms and case.at <= case.now:
        message = "No runner has ever declared the schedule, and it owes nothing until one does."
        return case.answer("not_owed", message, waiting.START_A_RUNNER)
    if terms and not term:
        message = (
            f"That is before a runner first saw the schedule, at {format_time(terms[0].since)}."
        )
        return case.answer("not_owed", message, how_to_run(case))
    if (member := case.member) and member.takes_part_from > case.at:
        if member.since is None:
            message = f"The {case.kind} was added later, at {format_time(member.added_at)}."
            return case.answer("not_owed", message, how_to_run(case))
        message = f"The {case.kind} takes part only since {format_time(member.since)}."
        return case.answer("not_owed", message)
    if case.target and not member and case.at > case.now:
        return case.answer("not_owed", f"The {case.kind} has been removed.")
    return None


def _unplanned(case: Case) -> Explanation | None:
    if case.at > case.now:
        return waiting.for_the_switch(case) or waiting.to_start(case, _due_at(case))
    cursors = [
        cursor
        for cursor in case.tx.cursors.of(case.name)
        if cursor.serves(case.schedule) and case.is_ours(cursor.zone)
    ]
    is_behind = any(cursor.through < case.at for cursor in cursors)
    if not is_behind and not (case.schedule.group and case.queries.has_catch_ups(case.name)):
        return None
    if case.row and case.row.paused_at is not None:
        return waiting.for_the_switch(case)
    return to_be_planned(case, _would_be_dropped(case))


def to_be_planned(case: Case, will_be_dropped: bool) -> Explanation:
    fate = ""
    if will_be_dropped:
        fate = f" It is missed, and on_misfire {case.schedule.on_misfire} will drop it."
    if case.has_runner:
        message = f"It is due, and is waiting to be planned.{fate}"
        return case.answer("waiting", message, steps.SEE_THE_REPORT, "planner")
    message = f"It is waiting for a runner: no live one declares the schedule.{fate}"
    return case.answer("waiting", message, waiting.START_A_RUNNER, "runner")


def _would_be_dropped(case: Case) -> bool:
    stretches = list(Timeline(case.past.terms, case.past.pauses).stretches(case.at - 1, case.now))
    owed = plan(stretches, case.zones[0].name, now=case.now, limit=1).owed
    return not owed or owed[0].instant != case.at


def _due_at(case: Case) -> int:
    return case.at if case.is_whole_fan_out else case.schedule.due_at(case.at, case.target or None)


def how_to_run(case: Case) -> str:
    return "To run it now: " + steps.fire(case.name, format_time(case.at), case.target)
