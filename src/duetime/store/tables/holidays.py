"""The published dates that recurrences go by. Those of the newest package are in force."""

import re

from duetime.cadence.business.dates import Dates, read_dates
from duetime.model.recurrence import STORED_DATES
from duetime.model.schedule import revision_of
from duetime.store.session import Queries, Row


class Edition(Row):
    code: str
    package: str
    id: int


def version_order(package: str) -> list[int]:
    return list(map(int, re.findall(r"\d+", package)))


class StoredHolidays(Queries):
    def editions(self) -> list[Edition]:
        """Oldest first."""
        found = self._db.load(Edition, "SELECT code, package, id FROM duetime_holidays")
        return sorted(found, key=lambda each: version_order(each.package))

    def in_force(self) -> dict[str, Edition]:
        return {each.code: each for each in self.editions()}

    def add(self, code: str, package: str, dates: str) -> None:
        self._db.run(
            """INSERT INTO duetime_holidays (code, package, id, dates)
               VALUES (:code, :package, :id, :dates) ON CONFLICT DO NOTHING""",
            code=code,
            package=package,
            id=revision_of(dates),
            dates=dates,
        )

    def dates(self, edition: Edition) -> Dates:
        if edition.id not in STORED_DATES:
            self.load()
        return read_dates(STORED_DATES[edition.id])

    def load(self) -> None:
        """Have `STORED_DATES` hold them all."""
        query = "SELECT id, dates FROM duetime_holidays WHERE NOT (id IN_INTS(:known))"
        STORED_DATES.update(self._db.rows(query, known=list(STORED_DATES)))
