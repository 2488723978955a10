"""Why nothing was fired, and what to try instead."""

from collections import Counter
from datetime import datetime

from duetime.cadence import Zone
from duetime.cadence.full_text import cadence_in_full
from duetime.errors import Advice, AlreadyClaimed, UsageError
from duetime.model.identity import FiringKey
from duetime.model.planning import Occurrence
from duetime.model.schedule import Schedule
from duetime.operations import steps
from duetime.operations.actions import requests
from duetime.operations.phrases import tally
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.store.reports.history import FiringRow
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.tables.targets import TargetRow
from duetime.store.transaction import Transaction
from duetime.times import format_time, to_datetime

_OTHER_CHOICES = Advice(
    "  at= claims another instant of the cadence, missed or coming.\n"
    "  extra=True makes one more firing, now.",
    cli="  --at T claims another instant of the cadence, missed or coming.\n"
    "  --extra makes one more firing, now.",
    page="  Give another instant of the cadence, missed or coming, or choose one more firing, now.",
)


class InstantTaken(AlreadyClaimed):
    """What was asked for exists, and a page can link to it."""

    at: datetime
    firing: Firing | None = None
    """None for a whole fan-out."""


def no_targets(name: str, group: str) -> AlreadyClaimed:
    how = requests.how_to_add_targets(group)
    return AlreadyClaimed(f"{name} has no targets, so nothing was claimed.\n  " + how)


def recurrence_paused(name: str, row: RecurrenceRow) -> AlreadyClaimed:
    return AlreadyClaimed(
        f"the recurrence {row.key} is paused by {row.actor}, so nothing was claimed."
        "\n  To resume it: " + steps.resume_recurrence(name, row.key)
    )


def no_such_instant(schedule: Schedule, at: int | None, zone: Zone) -> UsageError:
    if at is None:
        return UsageError(f"no instant of {schedule.name} is due yet.\n" + _OTHER_CHOICES)
    rule = schedule.rule
    near = (rule.before(at, zone), rule.after(at, zone))
    nearest = " and ".join(format_time(time) for time in near if time is not None)
    return UsageError(
        f"{format_time(at)} is not an instant of {schedule.name} ({cadence_in_full(rule)})."
        + (f" Nearest in {zone.name}: {nearest}." if nearest else "")
    )


def nothing_claimed(
    tx: Transaction, schedule: Schedule, occurrences: list[Occurrence], only: TargetRow | None
) -> AlreadyClaimed:
    name = schedule.name
    if reason := _switched_off(tx, name):
        return AlreadyClaimed(reason)
    if schedule.group and not only:
        return _every_target_passed_over(tx, name, occurrences)
    (occurrence,) = occurrences
    key = FiringKey(name, occurrence.occurrence_key, only.id if only else "")
    return _taken(key, row) if (row := tx.history.find(key)) else _forbidden(name)


def _switched_off(tx: Transaction, name: str) -> str | None:
    row = tx.schedules.get(name)
    if row and row.paused_at is not None:
        because = f" ({row.pause_reason})" if row.pause_reason else ""
        return (
            f"{name} is paused by {row.paused_by}{because}, so nothing was claimed."
            "\n  To resume it: " + steps.resume(name)
        )
    if row and not row.enabled:
        return f"{name} is deployed with `enabled false`, so nothing was claimed"
    return None


def _every_target_passed_over(
    tx: Transaction, name: str, occurrences: list[Occurrence]
) -> AlreadyClaimed:
    counts: Counter[Status] = Counter()
    for occurrence_key in {occurrence.occurrence_key for occurrence in occurrences}:
        for state, count in tx.history.count_by_state(name, occurrence_key).items():
            counts[state.status] += count
    how = f" ({tally(counts)})" if counts else ""
    message = (
        f"each target of {name} already has that firing, or is kept from it by overlap or"
        f" by `since`{how}. Nothing ran.\n" + _OTHER_CHOICES
    )
    if not counts:
        return AlreadyClaimed(message)
    error = InstantTaken(message)
    error.at = to_datetime(max(occurrence.instant for occurrence in occurrences))
    return error


def _taken(key: FiringKey, row: FiringRow) -> InstantTaken:
    retry = "\n  " + steps.retry(row.id) + " runs it again." if row.error else ""
    error = InstantTaken(
        f"{key.schedule} at {format_time(row.instant)} is already claimed, and is"
        f" {row.state.status} ({key}). Nothing ran.\n" + _OTHER_CHOICES + retry
    )
    error.at, error.firing = to_datetime(row.instant), Firing.of(row)
    return error


def _forbidden(name: str) -> AlreadyClaimed:
    return AlreadyClaimed(
        f"another firing of {name} is unfinished, and on_overlap or max_concurrency"
        " forbids a second, so nothing was claimed.\n  "
        + Advice("detach=True", cli="--detach")
        + " queues it for a runner."
    )
