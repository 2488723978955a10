"""Will the history that a schedule keeps outgrow the disk?"""

import shutil
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from duetime.durations import DAY, MINUTE, format_duration
from duetime.model.retention import Retention, own_retention
from duetime.model.schedule import Schedule
from duetime.operations.forecast.census import Census
from duetime.operations.forecast.walker import Walker
from duetime.operations.phrases import where_to_set
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.store import Location
from duetime.store.tables.setbacks import Kind

_GB = 10**9
_ALWAYS_FITS = _GB
_NEVER_FITS = 50 * _GB
_SUGGESTED = (7 * DAY, DAY, 60 * MINUTE, 10 * MINUTE, 2 * MINUTE)

# Measured, with the indexes. The table and the unique index each hold the schedule's name too.
_SQLITE_ROW = 180
_POSTGRES_ROW = 300
_RECURRENCE_PAYLOAD = 100


class _Room(NamedTuple):
    """What one schedule's history may take."""

    limit: int
    description: str


class _History(NamedTuple):
    """The firings that one setting keeps."""

    key: str
    kept_for: int
    rows: int


def check(
    survey: Survey, schedules: Sequence[Schedule], location: Location, default: Retention
) -> Iterator[Finding]:
    """`default` is this process's, which counts only if no runner has declared its own."""
    default = survey.tx.retention.of_the_app() or default
    room, walker, overloads = _room(location), Walker(), survey.setbacks(Kind.OVERLOAD)
    targets_of = cache(lambda group: sum(survey.health.targets_by_zone(group).values()))
    for schedule in (each for each in schedules if each.enabled):
        retention = own_retention(schedule).over(default)
        row_size = _POSTGRES_ROW if location.is_postgres else _SQLITE_ROW
        row_size += 2 * len(schedule.name.encode())
        parts = [(schedule, targets_of(schedule.group) if schedule.group else 1)]
        if schedule.is_per_recurrence:
            sample = Census.take(survey.tx, [schedule], roughly=True)
            parts = [(each.schedule, each.firings) for each in sample.audiences(schedule)]
            row_size += _RECURRENCE_PAYLOAD
        most_rows, kept_for = room.limit // row_size, retention.completed
        histories = []
        # The shortest gap gives a bound, which spares nearly every schedule the counting.
        gaps = ((each.rule.shortest_gap(), targets) for each, targets in parts)
        if sum(targets * kept_for / gap for gap, targets in gaps if gap) > most_rows:
            rows = sum(n * walker.estimate(each, survey.now, kept_for) for each, n in parts)
            histories.append(_History("keep_completed", kept_for, rows))
        if skipped := sum(each.total for each in overloads.get(schedule.name, ())):
            rows = skipped * retention.finished // DAY
            histories.append(_History("keep_finished", retention.finished, rows))
        for history in histories:
            if history.rows > most_rows:
                yield _too_large(schedule, history, row_size, room)


def _room(location: Location) -> _Room:
    if location.is_postgres:
        unseen = "duetime cannot see PostgreSQL's disk, and warns above"
        return _Room(_NEVER_FITS, f"{unseen} {_size(_NEVER_FITS)}")
    file = Path(location.address)
    if not file.exists():  # It is in memory.
        return _Room(_NEVER_FITS, f"duetime warns above {_size(_NEVER_FITS)}")
    free = shutil.disk_usage(file).free
    # What the file has already taken is room for history too.
    limit = min(max((free + file.stat().st_size) // 2, _ALWAYS_FITS), _NEVER_FITS)
    return _Room(limit, f"The disk has {_size(free)} free, and duetime warns above {_size(limit)}")


def _too_large(schedule: Schedule, history: _History, row_size: int, room: _Room) -> Finding:
    key, kept_for, rows = history
    verb = "makes" if key == "keep_completed" else "skips"
    message = (
        f"{schedule.name} {verb} about {rows * DAY // kept_for:,} firings a day, and {key} keeps"
        f" them for {format_duration(kept_for)}: {rows:,} rows, or about {_size(rows * row_size)}."
        f" {room.description}."
    )
    sizes = {shorter: rows * shorter // kept_for * row_size for shorter in _SUGGESTED}
    shorter = next((each for each in sizes if sizes[each] <= _ALWAYS_FITS), _SUGGESTED[-1])
    advice = f"Keep less: set {where_to_set(schedule, key, format_duration(shorter))}."
    return Finding("history_too_large", "warning", schedule.name, message, advice)


def _size(size: int) -> str:
    return f"{size / _GB:,.0f} GB" if size >= 10 * _GB else f"{size / _GB:.1f} GB"
