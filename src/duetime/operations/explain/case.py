"""One schedule's past, as it bears on one time and perhaps one target."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import msgspec

from duetime.cadence import UTC_ZONE, Zone
from duetime.model.identity import (
    Origin,
    extra_key,
    instant_with_key,
    occurrence_key_of,
    wall_time_keys,
)
from duetime.model.schedule import Schedule
from duetime.model.spread import stable_hash
from duetime.model.timeline import Term, Timeline
from duetime.operations.explain.explanation import Awaited, Explanation, Verdict
from duetime.operations.readiness.survey import Survey
from duetime.store.reports.instants import InstantQueries
from duetime.store.tables.expansions import Expansion
from duetime.store.tables.ledger import LedgerRow
from duetime.store.tables.tallies import PrunedTally
from duetime.store.tables.targets import TargetRow
from duetime.store.transaction import Transaction
from duetime.times import EARLIEST, LATEST, to_datetime


class Past:
    """`tx` is None when there is no database."""

    def __init__(
        self, tx: Transaction | None, name: str, source: Schedule | None, target: str, now: int
    ) -> None:
        self.tx, self.name, self.source, self.target, self.now = tx, name, source, target, now
        self.row = tx.schedules.get(name) if tx else None
        timeline = tx.schedules.timeline(self.row, EARLIEST) if tx and self.row else Timeline([])
        self.terms, self.pauses = timeline
        self._zones: dict[str, list[str]] = {}

    def term_at(self, time: int) -> Term | None:
        return next((term for term in reversed(self.terms) if term.since < time), None)

    def schedule_at(self, time: int) -> Schedule | None:
        """The revision in force or, outside every term, the nearest that there is."""
        earlier = [term.schedule for term in self.terms if term.since < time]
        nearest = (*reversed(earlier), *(term.schedule for term in self.terms), self.source)
        return next(filter(None, nearest), None)

    def member(self, schedule: Schedule) -> TargetRow | None:
        if not (self.tx and self.target and schedule.group):
            return None
        return self.tx.targets.find(schedule.group, [self.target]).get(self.target)

    def zones(self, schedule: Schedule) -> list[Zone]:
        """Those in which the cadence is read, for the target or for all of them."""
        if not (self.tx and schedule.group and schedule.follows_targets):
            return [schedule.zone_for(None)]
        if (group := schedule.group) not in self._zones:
            member = self.member(schedule)
            self._zones[group] = [member.zone] if member else self.tx.targets.zones(group)
        return [schedule.zone_for(zone) for zone in self._zones[group] or ["UTC"]]

    def instants_of(self, schedule: Schedule, key: int) -> list[int]:
        """Those of one occurrence, in all its zones."""
        found = {instant_with_key(schedule.rule, key, zone) for zone in self.zones(schedule)}
        return sorted(instant for instant in found if instant is not None)

    def instant_by(self, time: int) -> int | None:
        """The last at or before `time`, under whichever revision governed it."""
        for after, through, schedule in reversed(list(self._reigns())):
            found = (schedule.rule.before(min(time, through) + 1, z) for z in self.zones(schedule))
            if instants := [each for each in found if each is not None and each > after]:
                return max(instants)
        return None

    def instant_after(self, time: int) -> int | None:
        for after, through, schedule in self._reigns():
            found = (schedule.rule.after(max(time, after), z) for z in self.zones(schedule))
            if instants := [each for each in found if each is not None and each <= through]:
                return min(instants)
        return None

    def _reigns(self) -> Iterator[tuple[int, int, Schedule]]:
        """The terms, with the first reaching back for ever."""
        edges = [EARLIEST, *(term.since for term in self.terms[1:]), LATEST]
        schedules = [term.schedule for term in self.terms] or [self.source]
        for after, through, schedule in zip(edges, edges[1:], schedules, strict=False):
            if schedule:
                yield after, through, schedule


class Case:
    def __init__(self, past: Past, schedule: Schedule, at: int) -> None:
        self.past, self.schedule, self.at = past, schedule, at
        self.name, self.target, self.now, self.row = past.name, past.target, past.now, past.row
        self.member = past.member(schedule)
        self.zones = self._zones_with_the_instant(schedule)
        """Empty if `at` is not an instant."""
        self.kind = schedule.target_kind
        self.is_whole_fan_out = bool(schedule.group) and not self.target

    @property
    def tx(self) -> Transaction:
        assert self.past.tx is not None
        return self.past.tx

    @property
    def queries(self) -> InstantQueries:
        return InstantQueries(self.tx.session)

    @cached_property
    def own_keys(self) -> set[int]:
        return {occurrence_key_of(self.schedule.rule, self.at, zone) for zone in self.zones}

    @cached_property
    def keys(self) -> list[int]:
        """Every occurrence key that a firing at that time could have, even one fired by hand."""
        at, rule, keys = self.at, self.schedule.rule, {extra_key(self.at), *self.own_keys}
        if source := self.past.source:
            keys |= {
                occurrence_key_of(source.rule, at, z) for z in self._zones_with_the_instant(source)
            }
        if self.schedule.follows_targets and rule.fixed_time:
            keys |= wall_time_keys(at)  # A target may have had any zone then.
        else:
            keys.add(occurrence_key_of(rule, at, UTC_ZONE))
        return sorted(keys)

    @cached_property
    def in_all_zones(self) -> list["Case"]:
        """Under `tz target`, one for each instant that its local time has in some zone."""
        if not (self.schedule.fans_out and self.schedule.follows_targets):
            return [self]
        others = {at for key in self.own_keys for at in self.past.instants_of(self.schedule, key)}
        return [
            self if at == self.at else Case(self.past, self.schedule, at)
            for at in sorted({self.at, *others})
        ]

    @cached_property
    def drops(self) -> list[LedgerRow]:
        """The ledger's ranges that concern this instant and target, newest first."""
        rows = self.queries.drops_covering(self.name, self.at) if self.row and self.zones else []
        return [row for row in rows if self.is_ours(row.zone) and self._names_the_target(row)]

    @cached_property
    def expansions(self) -> list[Expansion]:
        """The begun fan-outs that have yet to reach the target, or some target."""
        return [
            expansion
            for expansion in (self.tx.expansions.of(self.name) if self.row else ())
            if expansion.instant == self.at
            and (not self.target or self._will_reach_the_target(expansion))
        ]

    @property
    def is_pruned(self) -> bool:
        return self.row is not None and self.row.is_pruned(self.at)

    @cached_property
    def pruned(self) -> PrunedTally:
        return self.tx.tallies.get(self.name) if self.is_pruned else PrunedTally()

    @cached_property
    def has_runner(self) -> bool:
        return bool(self.past.tx and Survey(self.tx).declarers([self.name]))

    def with_remark(self, answer: Explanation) -> Explanation:
        """With what a holiday did to that time."""
        rule, zones = self.schedule.rule, self.zones or self.zones_asked_in()
        remark = next(filter(None, (rule.remark(self.at, zone) for zone in zones)), None)
        return replace(answer, message=f"{answer.message} {remark}") if remark else answer

    def zones_asked_in(self) -> list[Zone]:
        return self.past.zones(self.schedule)

    def is_ours(self, zone: str | None) -> bool:
        if not zone or not self.schedule.follows_targets:
            return True
        return any(zone == ours.name for ours in self.zones)

    def answer(
        self,
        verdict: Verdict,
        message: str,
        advice: str = "",
        waiting_for: Awaited | None = None,
        **details: Any,
    ) -> Explanation:
        return Explanation(
            schedule=self.name,
            at=to_datetime(self.at),
            target=self.target or None,
            verdict=verdict,
            message=message,
            advice=advice,
            waiting_for=waiting_for,
            **details,
        )

    def _zones_with_the_instant(self, schedule: Schedule) -> list[Zone]:
        zones = self.past.zones(schedule)
        return [zone for zone in zones if schedule.rule.after(self.at - 1, zone) == self.at]

    @property
    def _place(self) -> int:
        return self.schedule.spread.place(stable_hash(self.target))

    def _will_reach_the_target(self, expansion: Expansion) -> bool:
        if not self.member or not self.is_ours(expansion.zone) or self._place < expansion.place:
            return False
        on_request = expansion.origin >= Origin.BACKFILLED and self.member.since is None
        return on_request or self.member.takes_part_from <= self.at

    def _names_the_target(self, row: LedgerRow) -> bool:
        if not self.target:
            return True
        which = msgspec.json.decode(row.targets or "{}")
        if "ids" in which:
            return self.target in which["ids"]
        if self.member and self.member.takes_part_from > self.at:
            return False
        return "places" not in which or self._place in range(*which["places"])
