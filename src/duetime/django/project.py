"""The project's one `App`, whose database is Django's."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from django.conf import settings

from duetime.app import App
from duetime.clock import Clock
from duetime.django import lending
from duetime.django.settings import Database, is_testing, options
from duetime.errors import Problem, UsageError
from duetime.model.declared import Model
from duetime.model.drafts import ScheduleDraft
from duetime.model.policies import read_duration
from duetime.model.schedule import Schedule
from duetime.operations.configuration import checked_pool_size
from duetime.operations.context import AppContext
from duetime.store import DEFAULT_POOL_SIZE, Location, store_at

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from duetime.engine.runner import Runner
    from duetime.engine.settings import Settings
    from duetime.engine.threads import Threads
    from duetime.store.store import Store

_UTC = ("UTC", "Etc/UTC", None)


class DjangoContext(AppContext):
    """It reads the settings at each use, so that it follows them into a test database."""

    def __init__(self, build_model: Callable[[], Model], settings: "Settings") -> None:
        super().__init__(build_model, settings)
        self._stores: dict[tuple[str, bool], Store] = {}

    @property
    def store(self) -> "Store":
        if self._store or self.location:  # A simulation, or --db.
            return super().store
        database = Database.configured()
        if is_testing() and not database.is_throwaway:
            raise UsageError(
                "this test has no test database, and duetime will not use the real one."
                " Use TestCase or TransactionTestCase, or mark it with pytest.mark.django_db."
            )
        is_borrowed = database.is_throwaway and not lending.has_own_runner
        key = (database.location.address, is_borrowed)
        with self._lock:
            if key not in self._stores:
                self._stores[key] = store_of(database, is_borrowed=is_borrowed)
            return self._stores[key]

    @property
    def settings(self) -> "Settings":
        given = options()
        keys = [key for key in ("KEEP_COMPLETED", "KEEP_FINISHED") if key in given]
        kept = {key.lower(): read_duration(f'DUETIME["{key}"]', given[key]) for key in keys}
        return replace(self._settings, **kept)  # type: ignore[arg-type]

    def simulated_store(self, location: Location | None, spare: Location, clock: Clock) -> "Store":
        database = Database.configured()
        if location.address == database.location.address if location else database.is_throwaway:
            return store_of(database, is_borrowed=database.is_throwaway, clock=clock)
        return super().simulated_store(location, spare, clock)

    def new_runner(
        self, settings: "Settings", threads: "Threads", loop: "AbstractEventLoop | None" = None
    ) -> "Runner":
        """A real runner in a test gets connections of its own, if they can see the test's rows."""
        database = Database.configured()
        if self._store or not database.is_throwaway or lending.is_private(database):
            return super().new_runner(settings, threads, loop)
        lending.has_own_runner = True
        try:
            runner = super().new_runner(settings, threads, loop)
        except BaseException:
            self._after_own_runner()
            raise
        runner.on_closed.append(self._after_own_runner)
        return runner

    def _after_own_runner(self) -> None:
        lending.has_own_runner = False
        for store in self._stores.values():
            store.close()  # Or the test database could not be dropped.


def store_of(database: Database, *, is_borrowed: bool, clock: Clock | None = None) -> "Store":
    from duetime.django.borrowed_store import BorrowedStore
    from duetime.django.transactions import DjangoTransactions

    size = checked_pool_size(options().get("POOL_SIZE", DEFAULT_POOL_SIZE), 'DUETIME["POOL_SIZE"]')
    store = store_at(database.location, clock=clock, migrate=False, pool_size=size)
    if is_borrowed:
        store = BorrowedStore(store, database.alias)
    store.framework = DjangoTransactions(store, database.alias)
    return store


def _unstated_zone(draft: ScheduleDraft, schedule: Schedule) -> Problem | None:
    """TIME_ZONE is not applied, since changing how pages show times should not move billing."""
    is_stated = "tz" in draft.values or schedule.tz != "UTC"  # As by CRON_TZ= in its cron.
    if is_stated or not schedule.rule.fixed_time or settings.TIME_ZONE in _UTC:
        return None
    return Problem(
        f"{schedule.name} names no zone, so it runs in UTC, and not in TIME_ZONE",
        f'Add tz="{settings.TIME_ZONE}" or tz=settings.TIME_ZONE, or say tz="UTC".',
        schedule.position,
        warning=True,
    )


class DjangoApp(App):
    _context_class = DjangoContext


app: App = DjangoApp()
app._registry.schedule_checks.append(_unstated_zone)
