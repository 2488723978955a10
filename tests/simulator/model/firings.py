"""Each firing ends, for a reason that the manual gives, and writes its row once if it completes."""

import json
from collections import Counter

from tests.simulator.model.history import RECURRING, CancelAsked, Removal, TimerSet
from tests.simulator.model.versions import versions_of

UNFINISHED = ("pending", "running")
_FATAL_CRASHES = 5


def unfinished(records, horizon):
    for firing in records.firings:
        if firing.status in UNFINISHED and firing.instant <= horizon:
            yield f"{firing.id} is still {firing.status}"


def wrong_effects(records, specs, returned):
    """`returned` holds the ids of the firings whose work has ever got to its end."""
    written = Counter(records.effects)
    for firing in records.firings:
        is_completed, rows = firing.status == "completed", written.pop(firing.id, 0)
        if rows != (is_completed and specs[firing.queue].transactional):
            yield f"{firing.id} is {firing.status}, and its work's row is there {rows} times"
        if is_completed and firing.id not in returned:
            yield f"{firing.id} is completed, but its work never ran to its end"
    for id in written:
        yield f"{id} wrote its row, but there is no such firing"


def wrong_endings(records, specs, events, work_log):
    """Only the work's own failures use up attempts. Trouble with the store costs none."""
    asked = {event.firing for event in events if type(event) is CancelAsked}
    removed = {event.whose for event in events if type(event) is Removal}
    for firing in records.firings:
        spec = specs[firing.queue]
        match firing.status:
            case "cancelled":
                has_reason = firing.id in asked
            case "skipped":
                has_reason = (
                    spec.on_overlap == "skip"
                    or f"tenant:{firing.target}" in removed
                    or (firing.queue == RECURRING and _was_removed_since(firing, events))
                    or (firing.id, "Skip") in work_log.verdicts
                )
            case "failed":
                has_reason = spec.on_crash == "discard"
            case "dead":
                has_reason = (
                    work_log.failures[firing.id] >= spec.max_attempts
                    or (firing.id, "Fail") in work_log.verdicts
                    or firing.crashes >= _FATAL_CRASHES
                    or spec.on_crash == "dead_letter"
                )
            case _:
                has_reason = True
        if not has_reason:
            yield f"{firing.id} is {firing.status}, though nothing called for that"


def _was_removed_since(firing, events):
    removals = (version.life.removal for version in versions_of(firing.target, events))
    return any(removal and firing.seq <= removal.last_firing for removal in removals)


def wrong_timers(records, events):
    """A call makes a timer, unless an unfinished one has its key. No timer then disappears."""
    stored = {firing.id for firing in records.firings}
    for event in events:
        if type(event) is TimerSet:
            answers = [
                timer.id
                for timer in event.unfinished
                if (timer.key == event.key if event.key else _number(timer) == event.number)
            ]
            if len(answers) != 1:
                yield f"setting timer {event.number} left {len(answers)} timers to run it"
            elif answers[0] not in stored:
                yield f"{answers[0]} has disappeared"


def _number(timer):
    return json.loads(timer.input)["number"]
