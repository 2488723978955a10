"""Storing the published dates that recurrences go by, whenever the package here is newer."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

from duetime.errors import DefinitionError
from duetime.model.recurrence import STORED_DATES
from duetime.store.tables.holidays import Edition, version_order
from duetime.store.tables.ledger import Entry
from duetime.store.transaction import Transaction


def outdated(in_force: Mapping[str, Edition], codes: Iterable[str]) -> dict[str, tuple[str, str]]:
    """The package's version and the dates, for each code that this process knows better."""
    from duetime.cadence.business.published import package_version, published_dates

    newer = {}
    for code in codes:
        with suppress(DefinitionError):  # A runner needs no package: it has the stored dates.
            stored, ours = in_force.get(code), package_version()
            if not stored or version_order(stored.package) < version_order(ours):
                newer[code] = ours, published_dates(code).text
    return newer


def bring_up_to_date(tx: Transaction, codes: Iterable[str]) -> dict[str, int]:
    """Returns the number of the dates in force, by code."""
    before = after = tx.holidays.in_force()
    if newer := outdated(before, codes):
        for code in sorted(newer):
            tx.holidays.add(code, *newer[code])
        after = tx.holidays.in_force()
    tx.holidays.load()
    changed = [(old, after[code]) for code, old in before.items() if old.id != after[code].id]
    tx.ledger.record([Entry("revised", None, _change(*each, tx.now)) for each in changed])
    return {code: edition.id for code, edition in after.items()}


def _change(old: Edition, new: Edition, now: int) -> str:
    from duetime.cadence.business.calendar import Calendar
    from duetime.cadence.business.wording import changed_dates

    was, has_become = (Calendar.from_data({"dates": STORED_DATES[each.id]}) for each in (old, new))
    what = changed_dates(was, has_become, now)
    return f"recurrences now go by holidays {new.package}, whose {new.code} calendar {what}"
