"""`app.recurrences`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import tzinfo
from functools import partial
from itertools import chain, islice
from tempfile import SpooledTemporaryFile
from typing import Any

from duetime.cadence import Cadence
from duetime.cadence.business.holidays import Holidays
from duetime.cadence.business.moves import OnHoliday
from duetime.engine.planning import recurrence_edits
from duetime.engine.planning.recurrence_edits import Draft
from duetime.engine.planning.target_sync import spool
from duetime.errors import DefinitionError, UsageError
from duetime.model.recurrence import Mode
from duetime.model.schedule import Schedule
from duetime.model.target import target_id
from duetime.operations import steps
from duetime.operations.actions import requests
from duetime.operations.actions.confirmation import Confirmation
from duetime.operations.actions.recurrence_drafts import Drafter
from duetime.operations.context import AppContext, local_actor
from duetime.operations.names import ScheduleOrFunction, hold_name, name_of
from duetime.operations.queries import recurrences as queries
from duetime.operations.queries.schedules import present
from duetime.operations.recurrence import Recurrence
from duetime.store.tables.recurrence_sets import RecurrenceSet
from duetime.store.tables.recurrences import RecurrenceRow
from duetime.store.transaction import Transaction
from duetime.work.pydantic_models import PydanticModel

_PUT_AT_ONCE = 1_000
"""SQLite keeps in memory each page that a statement changes, and each row may have its own."""


class Recurrences:
    """Cadences that are made at run time, for schedules with `scope="per_recurrence"`.

    With `connection`, a write is part of the caller's transaction.
    """

    def __init__(
        self,
        context: AppContext,
        actor: str | None = None,
        confirmation: Confirmation | None = None,
    ) -> None:
        self._context, self._actor = context, actor or local_actor()
        self._confirmation = confirmation

    def check(
        self,
        schedule: ScheduleOrFunction,
        cadence: str,
        *,
        tz: str | tzinfo = "UTC",
        holidays: str | Holidays | None = None,
        on_holiday: OnHoliday | None = None,
    ) -> Cadence:
        """The cadence as `put` would read it, or the ValueError that it would raise."""
        given = Recurrence("", cadence, tz, holidays=holidays, on_holiday=on_holiday)
        return drafter(self._context, self._schedule(schedule)).cadence(given)

    def put(
        self,
        schedule: ScheduleOrFunction,
        key: object,
        cadence: str,
        *,
        tz: str | tzinfo = "UTC",
        input: Mapping[str, Any] | PydanticModel | None = None,
        owner: str | None = None,
        holidays: str | Holidays | None = None,
        on_holiday: OnHoliday | None = None,
        connection: object = None,
    ) -> Recurrence:
        """Create or replace one. The first line of a ValueError is fit to show to an end user."""
        declared, id = self._schedule(schedule), _key(key)
        given = Recurrence(id, cadence, tz, input, owner, holidays=holidays, on_holiday=on_holiday)
        draft = drafter(self._context, declared).draft(given)
        with self._context.store.transaction_on(connection) as tx:
            recurrence_set = _set_for(self._context, tx, declared)
            recurrence_edits.put(tx, recurrence_set, [draft])
            [stored] = queries.records(
                tx, declared.name, recurrence_set, tx.recurrences.find(recurrence_set.id, [id])
            )
        self._nudge()
        return stored

    def put_many(
        self,
        schedule: ScheduleOrFunction,
        recurrences: Iterable[Recurrence],
        *,
        connection: object = None,
    ) -> int:
        """Put them all, or none, and pause those marked `paused`. Returns how many are new."""
        declared = self._schedule(schedule)
        draft = partial(_draft_among_many, drafter(self._context, declared, self._actor))
        return put_drafts(self._context, declared, map(draft, recurrences), connection)

    def get(self, schedule: ScheduleOrFunction, key: object) -> Recurrence | None:
        return queries.get(
            self._context, self._schedule(schedule, or_stranded=True).name, _key(key)
        )

    def list(
        self, schedule: ScheduleOrFunction | None = None, *, owner: str | None = None
    ) -> Iterator[Recurrence]:
        """By schedule, and then by key."""
        name = None if schedule is None else self._schedule(schedule, or_stranded=True).name
        return queries.listing(self._context, name, None if owner is None else _owner(owner))

    def pause(
        self, schedule: ScheduleOrFunction, key: object, *, connection: object = None
    ) -> bool:
        """Hold its instants from now on. False if it was paused already, or is not there."""
        with self._locked(self._schedule(schedule), key, connection) as (tx, recurrence_set, row):
            if not (recurrence_set and row and row.mode is Mode.ON):
                return False
            recurrence_edits.pause(tx, recurrence_set, row, self._actor)
        return True

    def resume(
        self,
        schedule: ScheduleOrFunction,
        key: object,
        *,
        catch_up: bool | None = None,
        connection: object = None,
    ) -> bool:
        """Drop the paused instants, or replay them with `catch_up`. False if it was not paused."""
        declared = self._schedule(schedule)
        with self._locked(declared, key, connection) as (tx, recurrence_set, row):
            if not (recurrence_set and row and row.mode is Mode.PAUSED):
                return False
            if catch_up is None and declared.on_misfire == "run_all":
                raise UsageError(
                    f"{declared.name} has on_misfire run_all, so say what becomes of the paused"
                    f" instants of {row.key}: " + steps.CATCH_UP_OR_DROP
                )
            recurrence_edits.resume(tx, recurrence_set, row, self._actor, catch_up=bool(catch_up))
        return True

    def remove(
        self, schedule: ScheduleOrFunction, key: object, *, connection: object = None
    ) -> bool:
        """Its unstarted firings are skipped. False if it is not there."""
        declared = self._schedule(schedule, or_stranded=True)
        with self._locked(declared, key, connection) as (tx, recurrence_set, row):
            if not (recurrence_set and row and row.mode is not Mode.REMOVED):
                return False
            recurrence_edits.remove(tx, recurrence_set.schedule, [row], self._actor)
        return True

    def remove_owner(self, owner: str, *, connection: object = None) -> int:
        """Remove all that it owns, in every schedule. Returns how many."""
        owners = [_owner(owner)]
        with self._context.store.transaction_on(connection) as tx:
            removed = recurrence_edits.remove_owned(tx, owners, self._actor)
        self._nudge()
        return removed

    def _schedule(self, given: ScheduleOrFunction, *, or_stranded: bool = False) -> Schedule:
        name = name_of(self._context, given)
        return queries.schedule_with_recurrences(self._context, name, or_stranded=or_stranded)

    @contextmanager
    def _locked(
        self, schedule: Schedule, key: object, connection: object
    ) -> Iterator[tuple[Transaction, RecurrenceSet | None, RecurrenceRow | None]]:
        id, store, once = _key(key), self._context.store, self._confirmation
        with once.transaction(store) if once else store.transaction_on(connection) as tx:
            recurrence_set = tx.recurrence_sets.get(hold_name(self._context, tx, schedule.name))
            row = tx.recurrences.get(recurrence_set.id, id, lock=True) if recurrence_set else None
            yield tx, recurrence_set, row
        self._nudge()

    def _nudge(self) -> None:
        if runner := self._context.runner:
            runner.recurrence_planner.wake()


def drafter(context: AppContext, schedule: Schedule, actor: str = "") -> Drafter:
    def is_stored(draft: Draft) -> bool:
        stored = queries.get(context, schedule.name, draft.key)
        return stored is not None and (stored.cadence, stored.tz) == (draft.cadence, draft.zone)

    work = context.usable_model.work(schedule.work)
    return Drafter(schedule, work, present(context), is_stored, actor)


def put_drafts(
    context: AppContext,
    schedule: Schedule,
    drafts: Iterable[Draft],
    connection: object = None,
    on_written: Callable[[int], None] = lambda _: None,
) -> int:
    """`on_written` is told the size of each chunk, though none is committed before the last."""
    new = 0
    with SpooledTemporaryFile(max_size=1 << 20) as file:
        spooled = chain.from_iterable(spool(drafts, file, Draft))
        with context.store.transaction_on(connection) as tx:
            recurrence_set = _set_for(context, tx, schedule)
            tx.recurrences.lock_bulk()
            while chunk := list(islice(spooled, _PUT_AT_ONCE)):
                new += recurrence_edits.put(tx, recurrence_set, chunk)
                on_written(len(chunk))
    context.nudge()
    return new


def _set_for(context: AppContext, tx: Transaction, schedule: Schedule) -> RecurrenceSet:
    if recurrence_set := queries.set_of(context, tx, schedule.name):
        return recurrence_set
    tx.formats.require_for([schedule])
    stored = requests.as_stored(tx, schedule)
    if not tx.schedules.get(stored.name):
        requests.note_revision(tx, stored)
    tx.recurrence_sets.add(stored.name, schedule.spread)
    return tx.recurrence_sets.named([stored.name])[stored.name]


def _draft_among_many(drafter: Drafter, recurrence: Recurrence) -> Draft:
    if not isinstance(recurrence, Recurrence):
        kind = type(recurrence).__name__
        raise UsageError(f"put_many takes Recurrence(key, cadence) records, and not {kind}")
    try:
        return drafter.draft(recurrence)
    except DefinitionError as error:
        cause, fix, *_ = error.problems[0]
        raise DefinitionError(f"recurrence {recurrence.key!r:.220}: {cause}", fix) from None
    except UsageError as error:
        raise UsageError(f"recurrence {recurrence.key!r:.220}: {error}") from None


def _key(given: object) -> str:
    return target_id(given, "a recurrence's key")


def _owner(given: object) -> str:
    return target_id(given, "a recurrence's owner")
