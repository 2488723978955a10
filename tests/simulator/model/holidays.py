"""Holidays change, and each occurrence has one firing or one true ledger entry, on its date."""

import re
from collections import Counter
from datetime import UTC, datetime
from itertools import pairwise
from math import inf
from typing import NamedTuple

from tests.simulator.model import firings
from tests.simulator.model.business_days import (
    DAY,
    DUE_AT,
    HOUR,
    UTC_OFFSETS,
    Counted,
    Moved,
    date_of,
    fate,
)
from tests.simulator.model.history import (
    RECURRING,
    SECOND,
    Paused,
    RecurrencePaused,
    RecurrenceResumed,
    Resumed,
)

CODE = "XX"
"""The made-up country."""
_FURTHEST_EAST = 14 * HOUR


class Subject(NamedTuple):
    """A global schedule, one tenant's share of a schedule, or a recurrence."""

    schedule: str
    target: str
    zone: str
    cadence: Counted | Moved
    on_misfire: str
    grace: int
    transactional: bool = True

    @property
    def goes_by(self):
        return self.target if self.schedule == RECURRING else self.schedule

    @property
    def skips(self):
        return type(self.cadence) is Moved and self.cadence.policy == "skip"

    @property
    def lag(self):
        """Under `tz target`, a change waits for the latest local time on Earth, but for `skip`."""
        is_tenant = self.target and self.schedule != RECURRING
        return _FURTHEST_EAST - UTC_OFFSETS[self.zone] if is_tenant and not self.skips else 0


class Asked(NamedTuple):
    """A client's commit that changes nothing of what is owed."""

    at: int


class InForce(NamedTuple):
    """A commit changed which version of the data something goes by."""

    at: int
    versions: dict[str, int]
    """By schedule, by recurrence's key and, for the copy that recurrences move on to, by code."""


class HolidayAudit:
    def __init__(self, subjects, closed_days, events, records, revisions, returned):
        """`closed_days` is by version. `revisions` are the ledger's entries of that kind."""
        self._closed_days, self._events = closed_days, events
        self._records, self._revisions, self._returned = records, revisions, returned
        self._specs = {each.schedule: each for each in subjects}
        self._keys = [each.target for each in subjects if each.schedule == RECURRING]
        self._accounts = [
            _Account(each, self._calendars(each.goes_by), events, records) for each in subjects
        ]

    def mistakes(self):
        recorded = [CODE if name == RECURRING else name for name in self._specs]
        return [
            *firings.wrong_effects(self._records, self._specs, self._returned),
            *(mistake for account in self._accounts for mistake in account.mistakes()),
            *(each for name in recorded for each in self._unrecorded(name)),
        ]

    def outstanding(self, horizon):
        return [
            *firings.unfinished(self._records, horizon),
            *(gap for account in self._accounts for gap in account.unaccounted(horizon)),
            *self._stragglers(),
        ]

    def changes(self):
        """How often one moved an occurrence, by what it was and when it fell."""
        counts = Counter(change for account in self._accounts for change in account.changes())
        for name in self._specs:
            versions = [version for _, version in self._versions(name)]
            counts["returns to older data"] += sum(new < old for old, new in pairwise(versions))
        return counts

    def _versions(self, name):
        last = None
        for event in self._events:
            if type(event) is InForce and event.versions.get(name) != last:
                yield event.at, (last := event.versions[name])

    def _calendars(self, name):
        return [(at, self._closed_days[version]) for at, version in self._versions(name)]

    def _stragglers(self):
        _, newest = self._calendars(CODE)[-1]
        for key in self._keys:
            if self._calendars(key)[-1][1] != newest:
                yield f"{key} still goes by older dates"

    def _unrecorded(self, name):
        """The entry for a code's copy names no schedule."""
        for (_, old), (at, new) in pairwise(self._calendars(name)):
            true = {f"{'closes' if day in new else 'opens'} {date_of(day)}" for day in old ^ new}
            details = [
                text for time, whose, text in self._revisions if (time, whose or CODE) == (at, name)
            ]
            named = set(re.findall(r"(?:closes|opens) [\d-]{10}", " ".join(details)))
            is_cut_short = named < true and any(" more" in text for text in details)
            if len(details) > 1 or not (named == true or is_cut_short):
                yield f"{name} {', '.join(true)} from {_shown(at)}, but the ledger has {details}"


class _Account:
    def __init__(self, subject, calendars, events, records):
        self._subject, self._calendars, self._since = subject, calendars, calendars[0][0]
        days = range(self._since // DAY - 21, events[-1].at // DAY + 14)
        calendars = [(at + subject.lag, closed) for at, closed in calendars]
        self._fates = [
            fate(subject.cadence, day, subject.zone, calendars)
            for day in days
            if subject.cadence.names(day)
        ]
        self._instants = sorted({each.instant for each in self._fates} - {None})
        self._pauses = [
            *_pauses(events, Paused, Resumed, subject.schedule),
            *_pauses(events, RecurrencePaused, RecurrenceResumed, subject.target),
        ]
        self._firings = [f for f in records.firings if (f.queue, f.target) == subject[:2]]
        self._drops = [drop for drop in records.drops if self._concerns_us(drop)]

    def changes(self):
        whose = "recurrence" if self._subject.schedule == RECURRING else "schedule"
        for instant, changes in self._fates:
            if instant and instant > self._since:
                yield from (f"{whose}: {what} {when}" for what, when in changes)

    def mistakes(self):
        for firing in self._firings:
            if firing.instant not in self._instants and not self._was_reopened(firing):
                yield f"{self._name(firing.instant)} fired, but no occurrence was owed then"
        for drop in self._drops:
            covered = [each for each in self._instants if drop.first <= each <= drop.last]
            is_exact = covered[:1] + covered[-1:] == [drop.first, drop.last]
            if not (is_exact and len(covered) == drop.total) or not all(
                self._is_true(drop, each) for each in covered
            ):
                yield f"{self._name(drop.first)} has an entry that is untrue: {drop}"
        for instant in self._instants:
            fired, drops = self._records_of(instant)
            if len(fired) > 1 or sum(not each.by_hand for each in fired) + len(drops) > 1:
                yield f"{self._name(instant)} has more than one record"

    def unaccounted(self, horizon):
        for instant in self._instants:
            if self._since < instant <= horizon and not any(self._records_of(instant)):
                yield f"{self._name(instant)} never fired, and no ledger entry says why"

    def _was_reopened(self, firing):
        """A day that was skipped, and opened afterwards, can be fired by hand."""
        subject, (day, time) = self._subject, divmod(firing.instant, DAY)
        _, closed = max(each for each in self._calendars if each[0] <= firing.created_at)
        is_named = subject.cadence.names(day) and time == DUE_AT[subject.zone]
        is_open = subject.cadence.landing(day, closed) == day
        return firing.by_hand and subject.skips and is_named and is_open

    def _records_of(self, instant):
        return (
            [firing for firing in self._firings if firing.instant == instant],
            [drop for drop in self._drops if drop.first <= instant <= drop.last],
        )

    def _concerns_us(self, drop):
        subject = self._subject
        if drop.schedule != subject.schedule:
            return False
        return subject.target in drop.ids if drop.ids else drop.zone in (None, "", subject.zone)

    def _is_true(self, drop, instant):
        if "paused" in drop.reason:
            return any(began < instant <= ended for began, ended in self._pauses)
        has_later = any(instant < each < drop.recorded_at for each in self._instants)
        return (
            drop.reason.startswith("missed")
            and instant + self._subject.grace < drop.recorded_at
            and {"skip": True, "run_once": has_later, "run_all": False}[self._subject.on_misfire]
        )

    def _name(self, instant):
        subject = self._subject
        return f"{subject.schedule}/{subject.target} ({subject.cadence}) at {_shown(instant)}"


def _pauses(events, paused, resumed, name):
    """From when to when, but for those that were caught up."""
    began = None
    for event in events:
        if type(event) is paused and event[1] == name:
            began = began or event.at
        elif type(event) is resumed and event[1] == name and began:
            if not event.catch_up:
                yield began, event.at
            began = None
    if began:
        yield began, inf


def _shown(instant):
    return f"{datetime.fromtimestamp(instant // SECOND, UTC):%a %m-%d %H:%M:%S}Z"
