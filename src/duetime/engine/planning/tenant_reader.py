"""Keeping the stored tenants equal to what the application's source yields."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, closing
from tempfile import SpooledTemporaryFile
from typing import Protocol

from duetime.durations import MINUTE, SECOND
from duetime.engine import orm_care
from duetime.engine.context import RunnerContext
from duetime.engine.event_loop import EventLoop
from duetime.engine.log import indented, log
from duetime.engine.planning import target_sync
from duetime.engine.running.results import describe_error
from duetime.engine.service import Service
from duetime.errors import StoreError, StoreUnavailable
from duetime.model.declared import TenantSource
from duetime.model.target import TENANTS, Target
from duetime.store.tables.targets import TargetRow
from duetime.store.transaction import Transaction

FRESH_FOR = MINUTE
LONGEST_WAIT = 5 * MINUTE
"""A fan-out waits this long for a reading, and then goes ahead with the last list."""

READING = "tenant_source"
"""The metadata that holds the last reading: {"at": when, "error": why it was not used, or null}."""


class TenantReader(Service):
    poll = 60 * SECOND

    def __init__(self, context: RunnerContext, on_read: Callable[[], None]) -> None:
        super().__init__()
        self._context = context
        self._on_read = on_read
        self._wanted_since: int | None = context.monotonic()

    def is_awaited(self, tx: Transaction) -> bool:
        """Whether a fan-out should wait for a new reading, which this asks for."""
        if self._context.model.tenant_source is None:
            return False
        if self._wanted_since is None:
            if is_fresh(tx):
                return False
            self._wanted_since = self._context.monotonic()
            self.wake()
        since = self._wanted_since
        return since is None or self._context.monotonic() - since < LONGEST_WAIT

    @property
    def has_work(self) -> bool:
        return self._wanted_since is not None and self._context.model.tenant_source is not None

    def step(self) -> None:
        source = self._context.model.tenant_source
        if source is None or self._wanted_since is None:
            return
        read_tenants(self._context, source, self._context.environment.loop)
        self._wanted_since = None
        self._on_read()


class Writer(Protocol):
    """A store, or a runner's guarded way to it."""

    def transaction(self) -> AbstractContextManager[Transaction]: ...


def is_fresh(tx: Transaction) -> bool:
    reading = tx.metadata.get(READING)
    return bool(reading) and abs(tx.now - reading["at"]) <= FRESH_FOR


def read_tenants(store: Writer, source: TenantSource, loop: EventLoop) -> None:
    error = _sync(store, _all_of(source, loop))
    with store.transaction() as tx:
        tx.metadata.set(READING, {"at": tx.now, "error": error})
        _keep_a_cursor(tx)
    if error:
        log.error("the tenant source failed, so the last list stands:%s", indented(error))


def _sync(store: Writer, targets: Generator[Target, None, None]) -> str | None:
    """Returns why the reading was not used, if it was not."""
    with store.transaction() as tx:
        began = tx.now
    # Eight bytes for each tenant, where a set of a million ids would take ninety.
    seen = array("q")

    def read() -> Iterator[target_sync.Enrolment]:
        for target in targets:
            enrolment = target_sync.Enrolment.of(target)
            seen.append(hash(enrolment.id))
            yield enrolment

    with SpooledTemporaryFile(max_size=1 << 20) as file:
        try:
            with closing(targets):
                chunks = target_sync.spool(read(), file, target_sync.Enrolment)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return describe_error(error)
        try:
            for chunk in chunks:
                with store.transaction() as tx:
                    target_sync.enrol(tx, TENANTS, chunk, from_source=True)
        except StoreUnavailable:
            raise
        except StoreError as error:  # Such as an id that the database's encoding cannot hold.
            return str(error)
    seen = array("q", sorted(seen))
    for page in _stored_pages(store):
        # One added since we began may come from another runner's newer reading.
        ours = (row.id for row in page if row.from_source and row.added_at <= began)
        if gone := [id for id in ours if not _holds(seen, hash(id))]:
            if not seen:
                return "It yielded no tenants. If there are none, use: duetime tenants remove"
            with store.transaction() as tx:
                target_sync.dismiss(tx, TENANTS, gone)
    return None


def _all_of(source: TenantSource, loop: EventLoop) -> Generator[Target, None, None]:
    """The source may be a generator or return a list, and may be async."""
    import inspect

    with orm_care.around_call():
        found: object = source()
        if inspect.isawaitable(found) or inspect.isasyncgen(found):
            found = loop.finish(orm_care.around_awaiting(_collect(found)))
        yield from found  # type: ignore[misc]


async def _collect(found: object) -> object:
    if hasattr(found, "__aiter__"):
        return [target async for target in found]
    return await found  # type: ignore[misc]


def _stored_pages(store: Writer) -> Iterator[list[TargetRow]]:
    last = None
    while True:
        with store.transaction() as tx:
            page = tx.targets.page(TENANTS, last, target_sync.CHANGES_AT_ONCE)
        if not page:
            return
        yield page
        last = page[-1]


def _holds(ordered: "array[int]", value: int) -> bool:
    index = bisect_left(ordered, value)
    return index < len(ordered) and ordered[index] == value


def _keep_a_cursor(tx: Transaction) -> None:
    """With no tenants there are no zones, so no fan-out would ever ask for another reading."""
    if not tx.targets.zones(TENANTS):
        rows = tx.schedules.fanning_out_to(TENANTS)
        names = [row.name for row in rows if row.in_force and row.in_force.follows_targets]
        tx.cursors.ensure([(name, "UTC") for name in names], tx.now)
