"""A unit of work, with the statements grouped by subject."""

from duetime.store.reports.history import History
from duetime.store.session import Session
from duetime.store.tables.catch_ups import CatchUps
from duetime.store.tables.claims import Claims
from duetime.store.tables.cursors import Cursors
from duetime.store.tables.expansions import Expansions
from duetime.store.tables.firings import Firings
from duetime.store.tables.ledger import Ledger
from duetime.store.tables.metadata import Metadata
from duetime.store.tables.pruning import Pruning
from duetime.store.tables.results import Results
from duetime.store.tables.runners import Runners
from duetime.store.tables.schedules import Schedules
from duetime.store.tables.targets import Targets
from duetime.store.tables.timers import StoredTimers


class Transaction:
    def __init__(self, session: Session) -> None:
        self.session = session

    @property
    def now(self) -> int:
        return self.session.now

    @property
    def schedules(self) -> Schedules:
        return Schedules(self.session)

    @property
    def cursors(self) -> Cursors:
        return Cursors(self.session)

    @property
    def expansions(self) -> Expansions:
        return Expansions(self.session)

    @property
    def catch_ups(self) -> CatchUps:
        return CatchUps(self.session)

    @property
    def targets(self) -> Targets:
        return Targets(self.session)

    @property
    def firings(self) -> Firings:
        return Firings(self.session)

    @property
    def claims(self) -> Claims:
        return Claims(self.session)

    @property
    def results(self) -> Results:
        return Results(self.session)

    @property
    def history(self) -> History:
        return History(self.session)

    @property
    def pruning(self) -> Pruning:
        return Pruning(self.session)

    @property
    def timers(self) -> StoredTimers:
        return StoredTimers(self.session)

    @property
    def runners(self) -> Runners:
        return Runners(self.session)

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.session)

    @property
    def metadata(self) -> Metadata:
        return Metadata(self.session)
