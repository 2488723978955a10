"""Internal: what each page shows. Its template and the JSON API are given the same values."""

from duetime.web.pages.finding import search, tenant
from duetime.web.pages.home import overview
from duetime.web.pages.instants import why
from duetime.web.pages.reading import Data, View
from duetime.web.pages.records import (
    dead_count,
    dead_letters,
    firing,
    firings,
    ledger,
    runners,
    timers,
)
from duetime.web.pages.schedules import definition, recurrence, recurrences, schedule

__all__ = ["PAGES", "Data", "View", "dead_count", "definition", "firing", "recurrence"]

PAGES: dict[str, View] = {
    "": overview,
    "search": search,
    "schedule": schedule,
    "tenant": tenant,
    "recurrences": recurrences,
    "recurrence": recurrence,
    "why": why,
    "firing": firing,
    "firings": firings,
    "dead-letters": dead_letters,
    "timers": timers,
    "runners": runners,
    "ledger": ledger,
}
