"""The next few instants of a cadence, with what its holidays do to them."""

from collections.abc import Iterator
from datetime import datetime
from itertools import islice
from typing import NamedTuple, Self

from duetime.cadence import Rule, Zone
from duetime.times import to_datetime


class Coming(NamedTuple):
    instants: list[datetime]
    remarks: list[str]
    """For each instant, what moved it. Mostly nothing."""
    cut_short: str | None = None
    """Why there are no more, unless the cadence itself has ended."""

    @classmethod
    def of(cls, instants: Iterator[int], count: int, rule: Rule, zone: Zone) -> Self:
        first, cut_short = list(islice(instants, count)), None
        if len(first) < count and (year := rule.known_through):
            cut_short = f"Its holidays are known only through {year}, so it fires nothing later."
        remarks = [rule.remark(instant, zone) for instant in first]
        return cls(list(map(to_datetime, first)), remarks, cut_short)

    def to_data(self) -> dict[str, object]:
        return {"coming": self.instants, "remarks": self.remarks, "cut_short": self.cut_short}
