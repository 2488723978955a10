"""A unit of work, with the statements grouped by subject."""

from duetime.store.claims import Claims
from duetime.store.cursors import Cursors
from duetime.store.debts import Debts
from duetime.store.endings import Endings
from duetime.store.expansions import Expansions
from duetime.store.facts import Facts
from duetime.store.firings import Firings
from duetime.store.history import History
from duetime.store.ledger import Ledger
from duetime.store.pruning import Pruning
from duetime.store.runners import Runners
from duetime.store.schedules import Schedules
from duetime.store.session import Session
from duetime.store.targets import Targets
from duetime.store.timers import StoredTimers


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
    def debts(self) -> Debts:
        return Debts(self.session)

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
    def endings(self) -> Endings:
        return Endings(self.session)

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
    def facts(self) -> Facts:
        return Facts(self.session)
