"""Putting, pausing and removing recurrences at any moment.

An edit only adds a version to the row, and wakes it. What that means for each instant is left to
the planner, so an edit is as quick after an outage as at any other time.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from duetime.cadence import load_zone
from duetime.engine.planning import holiday_editions
from duetime.errors import UsageError
from duetime.model.recurrence import MOST_VERSIONS, History, Mode, Version
from duetime.model.recurrence_planning import REMOVED
from duetime.model.spread import stable_hash
from duetime.plurals import some_of
from duetime.store.states import State
from duetime.store.tables.ledger import Entry, Kind
from duetime.store.tables.recurrence_sets import RecurrenceSet
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.transaction import Transaction

_REMOVED_AT_ONCE = 5_000


class Draft(NamedTuple):
    """A Recurrence that has been checked."""

    key: str
    cadence: str
    zone: str
    owner: str | None
    input: str | None
    holidays: str | None = None
    code: str | None = None
    """Of those holidays."""
    paused_by: str | None = None
    """None leaves it paused or not, as it is."""

    def version(self, since: int, dates: Mapping[str, int]) -> Version:
        mode = Mode.ON if self.paused_by is None else Mode.PAUSED
        said = self.cadence, self.zone, self.owner, self.input, self.paused_by, self.holidays
        return Version(since, mode, *said, dates[self.code] if self.code else None)

    def would_pause(self, row: RecurrenceRow) -> bool:
        return self.paused_by is not None and row.mode is not Mode.PAUSED

    def is_stored_in(self, row: RecurrenceRow) -> bool:
        if self.would_pause(row):
            return False
        is_alike = (self.cadence, self.zone, self.owner) == (row.cadence, row.zone, row.owner)
        is_there = is_alike and self.holidays == row.holidays and row.mode is not Mode.REMOVED
        return is_there and (self.input == row.input or _sorted(self.input) == _sorted(row.input))


def put(tx: Transaction, recurrence_set: RecurrenceSet, drafts: Iterable[Draft]) -> int:
    """Returns how many are new. It neither locks nor writes a row that it would not change."""
    wanted, new = {draft.key: draft for draft in drafts}, 0
    while wanted:  # Again only if a removed one was forgotten between the look and the lock.
        stored = {row.key: row for row in tx.recurrences.find(recurrence_set.id, wanted)}
        added = _add(
            tx, recurrence_set, [draft for key, draft in wanted.items() if key not in stored]
        )
        unchanged = {key for key, row in stored.items() if wanted[key].is_stored_in(row)}
        wanted = {key: wanted[key] for key in wanted if key not in added and key not in unchanged}
        rows = tx.recurrences.find(recurrence_set.id, wanted, lock=True) if wanted else []
        new += len(added) + sum(row.mode is Mode.REMOVED for row in rows)
        pairs = [(row, wanted.pop(row.key)) for row in rows]
        _replace(tx, pairs)
        _record_pauses(
            tx, recurrence_set, [draft for row, draft in pairs if draft.would_pause(row)]
        )
    return new


def pause(tx: Transaction, recurrence_set: RecurrenceSet, row: RecurrenceRow, actor: str) -> None:
    """The caller has locked the row, as for `resume` and `remove`."""
    paused = replace(row.version, since=tx.session.refresh_now(), mode=Mode.PAUSED, actor=actor)
    tx.recurrences.save([_edited(row, row.history, paused)])
    _record(tx, "paused", recurrence_set.schedule, [row.key], actor)


def resume(
    tx: Transaction,
    recurrence_set: RecurrenceSet,
    row: RecurrenceRow,
    actor: str,
    *,
    catch_up: bool,
) -> None:
    resumed = replace(row.version, since=tx.session.refresh_now(), mode=Mode.ON, actor=None)
    history = row.history.replaying() if catch_up else row.history
    tx.recurrences.save([_edited(row, history, resumed)])
    how = f", {'replaying' if catch_up else 'dropping'} the paused instants"
    _record(tx, "resumed", recurrence_set.schedule, [row.key], actor, how)


def remove(tx: Transaction, schedule: str, rows: Sequence[RecurrenceRow], actor: str) -> None:
    """The rows stay for a time, so that the planner accounts for what was due, and `why` knows."""
    now, keys = tx.session.refresh_now(), [row.key for row in rows]
    gone = [Version(now, Mode.REMOVED, row.cadence, row.zone, None, None, actor) for row in rows]
    tx.recurrences.save([_edited(r, r.history, v) for r, v in zip(rows, gone, strict=True)])
    tx.firings.end_unstarted(schedule, State.SKIPPED, REMOVED, targets=keys)
    _record(tx, "removed", schedule, keys, actor)


def remove_owned(tx: Transaction, owners: list[str], actor: str) -> int:
    if not tx.recurrences.has_owned(owners):
        return 0
    tx.renames.lock(shared=True)
    removed = 0
    while rows := tx.recurrences.lock_owned(owners, _REMOVED_AT_ONCE):
        by_set = defaultdict(list)
        for row in rows:
            by_set[row.set_id].append(row)
        for each in tx.recurrence_sets.all():
            if each.id in by_set:
                remove(tx, each.schedule, by_set[each.id], actor)
        removed += len(rows)
    return removed


def change_dates(tx: Transaction, rows: Sequence[RecurrenceRow], newer: Mapping[int, int]) -> None:
    """As an edit, so that each occurrence still fires once."""
    now = tx.session.refresh_now()
    versions = (replace(row.version, since=now, dates=newer[row.dates or 0]) for row in rows)
    tx.recurrences.save([_edited(r, r.history, v) for r, v in zip(rows, versions, strict=True)])


def _add(tx: Transaction, to: RecurrenceSet, drafts: list[Draft]) -> set[str]:
    if not drafts:
        return set()
    dates, now, spread, rows = _dates_for(tx, drafts), tx.session.refresh_now(), to.spread, []
    first_after_now = cache(lambda rule, zone: rule.after(now, load_zone(zone)))
    for hash, draft in sorted((stable_hash(draft.key), draft) for draft in drafts):
        version = draft.version(now, dates)
        first = first_after_now(version.rule, version.zone) if version.mode is Mode.ON else None
        wake_at = None if first is None else first + spread.offset_of(hash)
        rows.append(RecurrenceRow.new(to.id, hash, draft.key, version, wake_at))
    added = tx.recurrences.add(rows)
    _record_pauses(tx, to, [d for d in drafts if d.paused_by is not None and d.key in added])
    return added


def _replace(tx: Transaction, pairs: list[tuple[RecurrenceRow, Draft]]) -> None:
    """One that is paused stays so."""
    if not pairs:
        return
    dates, now, edited = _dates_for(tx, (d for _, d in pairs)), tx.session.refresh_now(), []
    for row, draft in pairs:
        if not draft.is_stored_in(row):
            if len(row.versions) >= MOST_VERSIONS:
                raise UsageError(
                    f"{row.key} has been changed too often to change again just now.\n  Its"
                    f" {MOST_VERSIONS} versions wait for a runner, or for its pause to end."
                )
            version = draft.version(now, dates)
            if row.mode is Mode.PAUSED:
                version = replace(version, mode=row.mode, actor=row.actor)
            edited.append(_edited(row, row.history, version))
    tx.recurrences.save(edited)


def _dates_for(tx: Transaction, drafts: Iterable[Draft]) -> dict[str, int]:
    codes = {draft.code for draft in drafts if draft.code}
    return holiday_editions.bring_up_to_date(tx, codes) if codes else {}


def _edited(row: RecurrenceRow, history: History, version: Version) -> RecurrenceRow:
    wake_at = version.since if row.wake_at is None else min(row.wake_at, version.since)
    return replace(row.with_history(history.followed_by(version)), wake_at=wake_at, is_unreadable=0)


def _record_pauses(tx: Transaction, recurrence_set: RecurrenceSet, drafts: list[Draft]) -> None:
    if drafts:
        keys, actor = [draft.key for draft in drafts], drafts[0].paused_by or ""
        _record(tx, "paused", recurrence_set.schedule, keys, actor)


def _record(
    tx: Transaction, kind: Kind, schedule: str, keys: list[str], actor: str, how: str = ""
) -> None:
    detail = f"the recurrence{'s' * (len(keys) > 1)} {some_of(keys, 3)}{how}"
    targets = msgspec.json.encode({"ids": keys}).decode()
    tx.ledger.record([Entry(kind, schedule, detail, actor, targets=targets)])


def _sorted(payload: str | None) -> bytes:
    return msgspec.json.encode(msgspec.json.decode(payload or "{}"), order="sorted")
