"""The queues that a limit has no room for, which the dispatcher leaves alone until it may."""

from collections.abc import Mapping

from duetime.engine.running.limit_gate import Hold


class HeldQueues:
    def __init__(self) -> None:
        self.has_place_freed = False
        """Set from any thread, when work that a limit on concurrency counts has ended."""
        self._until: dict[str, int] = {}
        self._for_an_ending: set[str] = set()

    def __bool__(self) -> bool:
        return bool(self._until)

    def add(self, holds: Mapping[str, Hold], now: int) -> None:
        for queue, hold in holds.items():
            self._until[queue] = now + hold.length
            if hold.is_for_an_ending:
                self._for_an_ending.add(queue)

    def apply(self, due: dict[str, None], now: int) -> None:
        """Take the held queues out of `due`, and put back those whose hold is over."""
        if has_freed := self.has_place_freed:
            self.has_place_freed = False
        for queue, until in list(self._until.items()):
            if until > now and not (has_freed and queue in self._for_an_ending):
                due.pop(queue, None)
            else:
                del self._until[queue]
                self._for_an_ending.discard(queue)
                due[queue] = None

    def ends(self) -> list[int]:
        """The times worth waking for. Another runner's ending is noticed by polling."""
        return [until for queue, until in self._until.items() if queue not in self._for_an_ending]
