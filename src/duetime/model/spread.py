"""How far after its instant each target's firing is due."""

from hashlib import blake2b
from typing import NamedTuple

from duetime.durations import DAY, MILLISECOND, MINUTE, SECOND

# Small enough that a place times a window in milliseconds fits SQL's 64-bit integers.
PLACES = 1 << 28
LONGEST_WINDOW = 366 * DAY

_ALL_ONES = (1 << 64) - 1


def stable_hash(text: str) -> int:
    """A number below PLACES that is the same in every process. It is stored: never change it."""
    return int.from_bytes(blake2b(text.encode(), digest_size=4).digest()) % PLACES


def target_hash(target: str) -> int:
    """As a firing stores it. A global schedule's firings have the empty target, and 0."""
    return stable_hash(target) if target else 0


class Stagger(NamedTuple):
    """A window in which each target keeps its own place, day after day."""

    window: int
    rotation: int
    """Differs by schedule, so that no tenant is first for everything."""

    def place(self, target_hash: int) -> int:
        return (target_hash + self.rotation) % PLACES

    def hashes(self, start: int, stop: int) -> list[range]:
        """The hashes whose places are from `start` up to `stop`, in the order of their places."""
        low = (start - self.rotation) % PLACES
        high = low + stop - start
        return list(filter(None, (range(low, min(high, PLACES)), range(high - PLACES))))

    def offset(self, place: int) -> int:
        return place * (self.window // MILLISECOND) // PLACES * MILLISECOND

    def offset_of(self, target_hash: int) -> int:
        return self.offset(self.place(target_hash)) if self.window else 0

    def places_due(self, elapsed: int) -> int:
        """How many places have an offset of at most `elapsed`."""
        if elapsed < 0:
            return 0
        if self.window < MILLISECOND:
            return PLACES
        steps = elapsed // MILLISECOND + 1
        return min(PLACES, -(-steps * PLACES // (self.window // MILLISECOND)))


class Scatter(NamedTuple):
    """An offset in whole seconds that changes with each minute and each numbered target."""

    seed: int
    seconds: int

    def offset(self, instant: int, target: str | None) -> int:
        number = int(target) if target else _ALL_ONES
        return (self.key(instant) ^ number) % self.seconds * SECOND

    def key(self, instant: int) -> int:
        """The 64 bits that each target's number is XORed with."""
        return (self.seed ^ instant // MINUTE) & _ALL_ONES
