"""`app.tenants`."""

from collections.abc import Callable, Iterable, Iterator
from datetime import tzinfo
from typing import Any, TypeVar

from duetime.errors import UsageError
from duetime.model.target import TENANTS, Target, target_id
from duetime.operations.site import Site
from duetime.times import Time, to_datetime

_SourceT = TypeVar("_SourceT", bound=Callable[[], Any])
_PAGE = 5_000


class Tenants:
    """The targets of every `per_tenant` schedule. They may change at any moment."""

    def __init__(self, site: Site, set_source: Callable[[Any], None]) -> None:
        self._site, self._set_source = site, set_source

    def add(
        self, id: object, tz: str | tzinfo = "UTC", *, since: Time | None = None, data: Any = None
    ) -> bool:
        """Add a tenant, or update it. True if it is new."""
        return bool(self.add_many([Target(target_id(id, "a tenant's id"), str(tz), since, data)]))

    def add_many(self, targets: Iterable[Target]) -> int:
        """Add or update them all, or none. Returns how many are new."""
        return add_tenants(self._site, targets)

    def remove(self, id: object) -> bool:
        """Skip its unstarted firings, and cancel its timers. False if there was no such tenant."""
        from duetime.engine import roster

        ids = [target_id(id, "a tenant's id")]
        with self._site.store.transaction() as tx:
            return bool(roster.dismiss(tx, TENANTS, ids))

    def list(self) -> Iterator[Target]:
        """Every tenant, in no particular order."""
        from duetime.work.payloads import decode_payload

        last = None
        while True:
            with self._site.store.peek() as tx:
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
    site: Site, targets: Iterable[Target], on_written: Callable[[int], None] | None = None
) -> int:
    """`on_written` is told the size of each chunk, though none is committed before the last."""
    from tempfile import SpooledTemporaryFile

    from duetime.engine import roster

    if isinstance(targets, str):
        raise UsageError("add_many takes many tenants. For one, use app.tenants.add.")
    added = 0
    with SpooledTemporaryFile(max_size=1 << 20) as file:
        chunks = roster.spool(map(roster.Enrolment.of, targets), file)
        with site.store.transaction() as tx:
            for chunk in chunks:
                added += roster.enrol(tx, TENANTS, chunk)
                if on_written:
                    on_written(len(chunk))
    site.nudge()
    return added
