"""The planner's decisions over a period, with no work and no writes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from duetime.cadence.full_text import cadence_in_full
from duetime.durations import DAY, MINUTE
from duetime.errors import Advice, UsageError
from duetime.model.planning import instants
from duetime.model.schedule import Schedule
from duetime.operations.context import AppContext
from duetime.operations.forecast.census import Census
from duetime.operations.forecast.clock_effects import ClockEffect, clock_effects
from duetime.operations.forecast.deploy import Change, Deploy
from duetime.operations.forecast.load import Load
from duetime.operations.forecast.outage import Outage, aftermath
from duetime.operations.forecast.series import Series, series_of
from duetime.operations.forecast.walker import Walker
from duetime.operations.names import declared_names
from duetime.times import format_time, to_datetime

__all__ = ["Bucket", "Change", "Forecast", "Outage", "Outlook", "expected_load", "simulate"]

_LONGEST_PERIOD = 3_660 * DAY
_MOST_BUCKETS = 10_000
_INSTANTS_FOLLOWED = 200_000
"""Shared among the cadences. The rest are counted exactly, and their load is spread evenly."""
_LEAST_FOLLOWED = 400
_INSTANTS_SHOWN = 100
_EFFECTS_SHOWN = 20


@dataclass(slots=True)
class Outlook:
    """One schedule's period."""

    name: str
    cadence: str
    tz: str
    on_misfire: str
    enabled: bool
    targets: int = 0
    firings: int = 0
    """All that would run, replays included."""
    replayed: int = 0
    """Fell in an outage, and run when it ends."""
    dropped: int = 0
    """Lost to an outage, by on_misfire or start_within."""
    instants: list[datetime] = field(default_factory=list)
    """The first few that would run."""
    clock_changes: list[ClockEffect] = field(default_factory=list)


class Bucket(NamedTuple):
    start: datetime
    firings: float
    """Expected: a stagger is taken to spread its targets evenly."""


@dataclass(frozen=True, slots=True)
class Forecast:
    start: datetime
    end: datetime
    firings: int
    peak_minute: datetime | None
    peak_firings: int
    schedules: list[Outlook]
    changes: list[Change] | None
    """None unless old definitions were given."""
    notes: list[str]


def simulate(
    context: AppContext,
    start: int,
    end: int,
    *,
    outages: Sequence[Outage] = (),
    against: Mapping[str, Schedule] | None = None,
) -> Forecast:
    """Both ends are inclusive. `against` is what a deploy at `start` would replace."""
    outages = _checked(start, end, outages)
    schedules = _as_released(context.model.schedules)
    against = against and _as_released(against)
    with context.store.peek() as tx:
        census = Census.take(tx, [*schedules.values(), *(against or {}).values()])
        off = {row.name for row in tx.schedules.all() if row.paused_at is not None} if tx else ()
        stored_as = tx.renames.resolve(sorted(schedules), schedules) if tx else {}
    paused = [name for name, stored in stored_as.items() if stored in off]
    notes = [f"{name} is paused, but simulated as if not." for name in paused]
    notes += (
        f"{name} has the instants of {each.after}, and starts when that has {each.after_outcome}."
        for name, each in schedules.items()
        if each.after
    )
    for group in [group for group, zones in census.groups.items() if not zones]:
        census.groups[group] = {"UTC": 1}
        notes.append(f"The database has no {group} yet, so one in UTC stands in.")
    notes += (
        f"{name} has no recurrences yet." for name, some in census.recurrences.items() if not some
    )
    run = _Run(schedules, census, start, end, outages)
    changes = None
    if against is not None:
        changes = list(Deploy(run.walker, census, start, end).changes(against, schedules))
    outlooks = [outlook for _, outlook in sorted(run.outlooks.items())]
    firings, (peak_at, peak) = sum(outlook.firings for outlook in outlooks), run.load.peak()
    peak_minute = to_datetime(peak_at) if firings else None
    period = to_datetime(start), to_datetime(end)
    peak_firings = max(round(peak), min(1, firings))
    return Forecast(*period, firings, peak_minute, peak_firings, outlooks, changes, notes)


def _as_released(schedules: Mapping[str, Schedule]) -> dict[str, Schedule]:
    """A follower fires only if its upstream does, and each target after its own has."""

    def released(schedule: Schedule) -> Schedule:
        if not (upstream := schedules.get(schedule.after or "")):
            return schedule
        upstream = released(upstream)
        stagger = schedule.stagger + (upstream.stagger if schedule.group else 0)
        return replace(schedule, enabled=schedule.enabled and upstream.enabled, stagger=stagger)

    return {name: released(schedule) for name, schedule in schedules.items()}


def expected_load(context: AppContext, start: int, end: int, bucket: int) -> list[Bucket]:
    """The scheduled firings due in each bucket from `start` up to `end`. Timers are not counted.

    It goes by the revisions in force, then by the source, and leaves out what is paused.
    """
    if bucket <= 0 or not 0 < (count := -((start - end) // bucket)) <= _MOST_BUCKETS:
        raise UsageError(f"the period must hold from 1 to {_MOST_BUCKETS:,} buckets")
    model = context.model
    with context.store.peek() as tx:
        names = declared_names(model, tx)
        schedules = {stored: model.schedules[name] for stored, name in names.items()}
        for row in tx.schedules.all() if tx else ():
            if row.paused_at is not None or row.retired_at is not None:
                schedules.pop(row.name, None)
            elif in_force := row.in_force:
                schedules[row.name] = in_force
        census = Census.take(tx, schedules.values(), roughly=True)
    schedules = _as_released(schedules)
    load, walker, all_series = Load(start, bucket), Walker(), series_of(schedules.values(), census)
    limit = max(3, _INSTANTS_FOLLOWED // 8 // max(1, len(all_series)))
    for series in all_series:
        # An earlier instant's stagger may reach into the period.
        series.follow(walker, load, start - 1 - series.schedule.stagger, end - 1, limit)
    levels = enumerate(load.levels(count))
    return [Bucket(to_datetime(start + index * bucket), level) for index, level in levels]


class _Run:
    def __init__(
        self,
        schedules: Mapping[str, Schedule],
        census: Census,
        start: int,
        end: int,
        outages: Sequence[Outage],
    ) -> None:
        self.walker, self.load = Walker(), Load(start - start % MINUTE, MINUTE)
        self.outlooks = {
            name: Outlook(name, cadence_in_full(s.rule), s.tz, s.on_misfire, s.enabled)
            for name, s in schedules.items()
        }
        self._start, self._end, self._outages = start, end, outages
        all_series = series_of(schedules.values(), census)
        shares = max(1, len(all_series)) * (len(outages) + 1)
        self._limit = max(_LEAST_FOLLOWED, _INSTANTS_FOLLOWED // shares)
        for series in all_series:
            self._add(series)

    def _add(self, series: Series) -> None:
        after, ran, replayed, lost = self._start - 1, 0.0, 0.0, 0.0
        spans: list[tuple[int, int]] = []
        for outage in self._outages:
            ran += series.follow(self.walker, self.load, after, outage.began, self._limit)
            result = aftermath(self.walker, series, outage, self._start)
            self.load.add(outage.ended, result.replayed * series.shapes.total())
            ran += result.missed - result.lost
            replayed, lost = replayed + result.replayed, lost + result.lost
            spans.append((after, outage.began))
            after = outage.ended - 1
            if result.first_replayed is not None:
                spans.append((result.first_replayed - 1, after))
        ran += series.follow(self.walker, self.load, after, self._end, self._limit)
        first = self._first_instants(series, [*spans, (after, self._end)])
        effects = clock_effects(series.schedule.rule, series.zone, self._start - 1, self._end)
        for name, targets in series.members.items():
            outlook = self.outlooks[name]
            outlook.targets += targets
            outlook.firings += round(ran * targets)
            outlook.replayed += round(replayed * targets)
            outlook.dropped += round(lost * targets)
            outlook.instants = sorted({*outlook.instants, *first})[:_INSTANTS_SHOWN]
            outlook.clock_changes += effects[: _EFFECTS_SHOWN - len(outlook.clock_changes)]

    def _first_instants(self, series: Series, spans: list[tuple[int, int]]) -> list[datetime]:
        rule, zone = series.schedule.rule, series.zone
        found = (instant for span in spans for instant in instants(rule, zone, *span))
        return list(map(to_datetime, islice(found, _INSTANTS_SHOWN)))


def _checked(start: int, end: int, outages: Sequence[Outage]) -> list[Outage]:
    if end < start:
        raise UsageError(f"the period ends at {format_time(end)}, before it begins")
    if end - start > _LONGEST_PERIOD:
        raise UsageError("the period is longer than ten years. Give a shorter one.")
    for began, ended in outages:
        span = f"{format_time(began)}..{format_time(ended)}"
        if ended <= began:
            raise UsageError(f"the outage {span} must end after it begins")
        if began < start or ended > end:
            raise UsageError(
                f"the outage {span} must lie within the period. "
                + Advice("Widen start and end.", cli="Widen --from and --to.")
            )
    ordered = sorted(outages)
    if any(later.began < earlier.ended for earlier, later in pairwise(ordered)):
        raise UsageError("two outages overlap. Give them as one.")
    return ordered
