"""The times of day that a rule selects, in seconds since midnight.

A day is cut into *slots*: the seconds, minutes or hours that FREQ names, or else one for the whole
day. BY parts as long as a slot or longer choose among slots, and shorter ones place times in each.
"""

from array import array
from collections.abc import Sequence
from functools import lru_cache
from itertools import compress, product
from typing import NamedTuple

from duetime.cadence.days import SECONDS_A_DAY
from duetime.cadence.rrule.days import pick


class TimeChoice(NamedTuple):
    slot: int
    """Its length in seconds."""
    hours: tuple[int, ...]
    minutes: tuple[int, ...]
    seconds: tuple[int, ...]
    positions: tuple[int, ...]

    @property
    def slots_a_day(self) -> int:
        return SECONDS_A_DAY // self.slot

    def in_seconds(self) -> list[tuple[int, list[int]]]:
        """Each part's unit, and its values. The 60th second is dropped, like February 30."""
        return [
            (3600, [hour * 3600 for hour in self.hours or range(24)]),
            (60, [minute * 60 for minute in self.minutes or range(60)]),
            (1, [second for second in self.seconds or range(60) if second < 60]),
        ]


@lru_cache(maxsize=256)
def within_slot(choice: TimeChoice) -> Sequence[int]:
    shorter = [values for unit, values in choice.in_seconds() if unit < choice.slot]
    times = list(map(sum, product(*shorter)))
    if choice.positions:
        times = [times[index] for index in pick(choice.positions, len(times))]
    return array("i", times)


def slots(choice: TimeChoice, first: int, step: int) -> list[int]:
    """Those that are chosen, of every `step`th slot of a day from `first`."""
    return list(compress(range(first, choice.slots_a_day, step), _chosen(choice)[first::step]))


@lru_cache(maxsize=512)
def times_of_day(choice: TimeChoice, first: int, step: int) -> Sequence[int]:
    """All the times in those slots."""
    within = within_slot(choice)
    return array("i", [n * choice.slot + t for n in slots(choice, first, step) for t in within])


@lru_cache(maxsize=256)
def _chosen(choice: TimeChoice) -> bytes:
    chosen = bytearray(choice.slots_a_day)
    for start in product(*(values for unit, values in choice.in_seconds() if unit >= choice.slot)):
        chosen[sum(start) // choice.slot] = 1
    return bytes(chosen)
