"""The real clock, shifted, so that no time is spent waiting for an instant."""

import time

from duetime import App
from duetime.store import Location, store_at


class ShiftedClock:
    monotonic = staticmethod(time.monotonic)

    def __init__(self) -> None:
        self._shift = 0.0

    def time(self) -> float:
        return time.time() + self._shift

    def set(self, now: float) -> None:
        self._shift = now - time.time()


def app_by(clock: ShiftedClock, db: str) -> App:
    app = App()
    app._context.swap_store(store_at(Location(db), clock=clock))
    return app
