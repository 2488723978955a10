"""A runner's slots, and the threads and the event loop that fill them."""

import threading
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

from duetime.engine.running.attempt import Attempt, Batch
from duetime.engine.running.results import ending_of, handing_back
from duetime.engine.running.worker import Slot
from duetime.model.policies import SUSPECT_AFTER_CRASHES

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

LARGEST_BATCH = 500
"""Larger is no faster to speak of, and every other queue waits while one is claimed."""
AHEAD = 0.010
"""A slot claims ahead only what it expects to start within this many seconds."""


class Crew:
    def __init__(
        self,
        size: int,
        on_change: Callable[[], None],
        on_death: Callable[[BaseException], None],
        loop: "AbstractEventLoop | None" = None,
    ) -> None:
        """Coroutines run on `loop`, or on one of the crew's own."""
        self.size = size
        self.fan_out_share = max(1, size - max(1, size // 4))
        self.finished: deque[Attempt] = deque()
        """For the recorder."""
        self.unrecorded: Counter[str] = Counter()
        """By queue: claimed, and not yet recorded as ended."""
        self.pace: dict[str, float] = {}
        """By queue: the seconds that an attempt has lately taken."""
        self.on_deadline: Callable[[], None] = lambda: None
        """Called when a batch starts that has to be watched."""
        self.changed = threading.Condition()
        self._slots: set[Slot] = set()
        self._on_change, self._on_death = on_change, on_death
        self._calls: SimpleQueue[Slot | None] = SimpleQueue()
        self._threads = self._busy_threads = 0
        self._loop, self._owns_loop = loop, loop is None
        self._suspect: int | None = None

    def slots(self) -> list[Slot]:
        """Those that are taken."""
        with self.changed:
            return list(self._slots)

    @property
    def has_suspect(self) -> bool:
        return self._suspect is not None

    def each_slot_takes(self, queue: str) -> int:
        """How many of a queue's firings may be claimed for one slot, going by their recent pace."""
        return max(1, int(AHEAD / max(self.pace.get(queue, AHEAD), 1e-6)))

    def start(self, batch: Batch) -> None:
        slots = [Slot(batch, self.finished.append) for _ in range(batch.slots)]
        is_async = batch.job.work.is_async
        with self.changed:
            self._slots.update(slots)
            self.unrecorded[batch.queue] += batch.size
            for claim in batch.waiting:
                if claim.crashes >= SUSPECT_AFTER_CRASHES:
                    self._suspect = claim.seq
            self._busy_threads += 0 if is_async else len(slots)
            missing = max(0, self._busy_threads - self._threads)
            self._threads += missing
        for slot in slots:
            if is_async:
                self._start_task(slot)
            else:
                self._calls.put(slot)
        for _ in range(missing):
            threading.Thread(target=self._serve, name="duetime-work", daemon=True).start()
        if batch.job.timeout is not None or batch.size > batch.slots:
            self.on_deadline()

    def hand_back(self, batch: Batch) -> None:
        """Give up the firings of a batch that have not started."""
        with suppress(IndexError):
            while True:
                attempt = Attempt(batch.waiting.pop(), batch, batch.began)
                attempt.ending = handing_back(attempt.claim, batch.token)
                self.finished.append(attempt)
                self.pace.pop(batch.queue, None)
        self._on_change()

    def interrupt(self) -> None:
        for slot in self.slots():
            self.hand_back(slot.batch)
            if attempt := slot.attempt:
                slot.stop(attempt, "interrupted")

    def abandon(self) -> None:
        """Report the attempts that were asked to stop and have not, as if they had."""
        for slot in self.slots():
            if (attempt := slot.attempt) and attempt.stopped:
                attempt.ending = ending_of(attempt, None)
                self.finished.append(attempt)

    def recorded(self, counts: Counter[str], attempts: list[Attempt]) -> None:
        with self.changed:
            for queue, count in counts.items():
                self.unrecorded[queue] -= count
                if not self.unrecorded[queue]:
                    del self.unrecorded[queue]
            if self.has_suspect and any(each.claim.seq == self._suspect for each in attempts):
                self._suspect = None
            self.changed.notify_all()

    def wait_until_idle(self, timeout: float) -> bool:
        with self.changed:
            return self.changed.wait_for(lambda: not self._slots, timeout)

    def close(self) -> None:
        for _ in range(self._threads):
            self._calls.put(None)
        if self._owns_loop and (loop := self._loop):
            self._loop = None
            loop.call_soon_threadsafe(loop.stop)

    def _serve(self) -> None:
        try:
            while slot := self._calls.get():
                slot.work()
                self._free(slot)
                del slot
        except BaseException as error:
            self._on_death(error)

    def _start_task(self, slot: Slot) -> None:
        import asyncio

        async def serve() -> None:
            try:
                await slot.work_async()
            except Exception as error:
                self._on_death(error)
            self._free(slot)

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(
                target=self._keep_loop, args=[self._loop], name="duetime-loop", daemon=True
            ).start()
        asyncio.run_coroutine_threadsafe(serve(), self._loop)

    def _keep_loop(self, loop: "AbstractEventLoop") -> None:
        while self._loop is loop:
            # A task that work left behind may raise one of these, which ends run_forever.
            with suppress(SystemExit, KeyboardInterrupt):
                loop.run_forever()
        loop.close()

    def _free(self, slot: Slot) -> None:
        batch = slot.batch
        with self.changed:
            if slot.attempts_made:
                pace = slot.time_worked / slot.attempts_made
                self.pace[batch.queue] = (pace + self.pace.get(batch.queue, pace)) / 2
            self._slots.remove(slot)
            self._busy_threads -= not batch.job.work.is_async
            self.changed.notify_all()
        self._on_change()
