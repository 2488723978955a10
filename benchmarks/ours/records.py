"""Opening an app, and looking into its tables."""

from benchmarks.work.probe import Probe, is_postgres, require_full_sync
from duetime import App
from duetime.store.states import State


class Queue:
    """The stored firings of one schedule, or of one use case's timers."""

    def __init__(self, db: str, name: str) -> None:
        self.probe = Probe(db)
        self._rows = f"duetime_firings WHERE lane = '{name}'"

    def wait_until_recorded(self, pause: float = 0.002) -> None:
        """Once every handler has been called. It reads a small index, and so costs little."""
        self.probe.wait_for(f"{self._rows} AND state BETWEEN 1 AND 3", 0, pause)

    def require(self, state: State, expected: int) -> None:
        self.probe.require(f"{self._rows} AND state = {state:d}", expected)


def warm_app(db: str) -> App:
    """With the schema made and the engine imported, which no clock should pay for."""
    with App(db).running() as first:
        if not is_postgres(db):
            with first._context.store.transaction() as tx:
                require_full_sync(tx.session.value)
    return App(db)
