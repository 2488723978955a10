"""`app.tenants`."""

from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from typing import Any, TypeVar

from duetime.errors import UsageError
from duetime.model.target import TENANTS, Target, target_id
from duetime.operations.context import AppContext
from duetime.times import Time, to_datetime

_SourceT = TypeVar("_SourceT", bound=Callable[[], Any])
_PAGE = 5_000


class Tenants:
    """The targets of every `per_tenant` schedule. They may change at any moment."""

    def __init__(self, context: AppContext, set_source: Callable[[Any], None]) -> None:
        self._context, self._set_source = context, set_source

    def add(
        self, id: object, tz: str | tzinfo = "UTC", *, since: Time | None = None, data: Any = None
    ) -> bool:
        """Add a tenant, or update it. True if it is new."""
        return bool(self.add_many([Target(target_id(id, "a tenant's id"), str(tz), since, data)]))

    def add_many(self, targets: Iterable[Target]) -> int:
        """Add or update them all, or none. Returns how many are new."""
        return add_tenants(self._context, targets)

    def remove(self, id: object) -> bool:
        """Skip its unstarted firings, and cancel its timers. False if there was no such tenant."""
        from duetime.engine.planning import target_sync

        ids = [target_id(id, "a tenant's id")]
        with self._context.store.transaction() as tx:
            return bool(target_sync.dismiss(tx, TENANTS, ids))

    def list(self) -> Iterator[Target]:
        """Every tenant, in no particular order."""
        from duetime.work.payloads import decode_payload

        last = None
        while True:
            with self._context.store.peek() as tx:
                page = tx.targets.page(TENANTS, last, _PAGE) if tx else []
            if not page:
                return
            for last in page:
                since = None if last.since is None else to_datetime(last.since)
                yield Target(last.id, last.zone, since, last.data and decode_payload(last.data))

    def source(self, function: _SourceT) -> _SourceT:
        """Declare the function that yields every current tenant."""
        self._set_source(function)
        return function


def add_tenants(
    context: AppContext, targets: Iterable[Target], on_written: Callable[[int], None] | None = None
) -> int:
    """`on_written` is told the size of each chunk, though none is committed before the last."""
    from tempfile import SpooledTemporaryFile

    from duetime.engine.planning import target_sync

    if isinstance(targets, str):
        raise UsageError("add_many takes many tenants. For one, use app.tenants.add.")
    added = 0
    with SpooledTemporaryFile(max_size=1 << 20) as file:
        chunks = target_sync.spool(
            map(target_sync.Enrolment.of, targets), file, target_sync.Enrolment
        )
        with context.store.transaction() as tx:
            for chunk in chunks:
                added += target_sync.enrol(tx, TENANTS, chunk)
                if on_written:
                    on_written(len(chunk))
    context.nudge()
    return added
