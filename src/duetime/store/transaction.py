"""A unit of work, with the statements grouped by table."""

from collections.abc import Callable
from typing import Generic, TypeVar

from duetime.store.reports.history import History
from duetime.store.session import Session
from duetime.store.tables.alerts import Alerts
from duetime.store.tables.catch_ups import CatchUps
from duetime.store.tables.channels import Channels
from duetime.store.tables.claims import Claims
from duetime.store.tables.cursors import Cursors
from duetime.store.tables.expansions import Expansions
from duetime.store.tables.firings import Firings
from duetime.store.tables.followers import Followers
from duetime.store.tables.formats import Formats
from duetime.store.tables.holidays import StoredHolidays
from duetime.store.tables.ledger import Ledger
from duetime.store.tables.limits import Limits
from duetime.store.tables.metadata import Metadata
from duetime.store.tables.occurrences import Occurrences
from duetime.store.tables.pruning import Pruning
from duetime.store.tables.recurrence_sets import RecurrenceSets
from duetime.store.tables.recurrences import Recurrences
from duetime.store.tables.renames import Renames
from duetime.store.tables.results import Results
from duetime.store.tables.retention import StoredRetention
from duetime.store.tables.runners import Runners
from duetime.store.tables.schedules import Schedules
from duetime.store.tables.setbacks import Setbacks
from duetime.store.tables.tallies import Tallies
from duetime.store.tables.targets import Targets
from duetime.store.tables.timers import StoredTimers
from duetime.store.tables.uncounted import Uncounted

_T = TypeVar("_T")


class _OnSession(Generic[_T]):
    """An attribute that gives a table's statements, bound to the transaction's session."""

    def __init__(self, queries: Callable[[Session], _T]) -> None:
        self._queries = queries

    def __get__(self, tx: "Transaction", _: type) -> _T:
        return self._queries(tx.session)


class Transaction:
    schedules = _OnSession(Schedules)
    cursors = _OnSession(Cursors)
    expansions = _OnSession(Expansions)
    catch_ups = _OnSession(CatchUps)
    targets = _OnSession(Targets)
    recurrence_sets = _OnSession(RecurrenceSets)
    recurrences = _OnSession(Recurrences)
    holidays = _OnSession(StoredHolidays)
    firings = _OnSession(Firings)
    occurrences = _OnSession(Occurrences)
    uncounted = _OnSession(Uncounted)
    followers = _OnSession(Followers)
    limits = _OnSession(Limits)
    claims = _OnSession(Claims)
    results = _OnSession(Results)
    history = _OnSession(History)
    pruning = _OnSession(Pruning)
    retention = _OnSession(StoredRetention)
    tallies = _OnSession(Tallies)
    setbacks = _OnSession(Setbacks)
    timers = _OnSession(StoredTimers)
    runners = _OnSession(Runners)
    ledger = _OnSession(Ledger)
    alerts = _OnSession(Alerts)
    channels = _OnSession(Channels)
    renames = _OnSession(Renames)
    formats = _OnSession(Formats)
    metadata = _OnSession(Metadata)

    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def now(self) -> int:
        return self.session.now
