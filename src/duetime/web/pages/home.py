"""The overview."""

from contextlib import suppress

from duetime.durations import DAY, MINUTE
from duetime.errors import StoreError
from duetime.operations.context import AppContext
from duetime.operations.forecast.simulate import expected_load
from duetime.operations.names import declared_names
from duetime.operations.queries import browsing
from duetime.operations.queries.directory import directory
from duetime.operations.queries.failing import failing_queues
from duetime.operations.queries.holds import current_waits
from duetime.operations.queries.overview import Trouble
from duetime.operations.queries.schedules import present
from duetime.operations.readiness.report import Report, assess
from duetime.store.transaction import Transaction
from duetime.web.pages.reading import Data, reading
from duetime.web.parameters import Parameters

_LOAD_BUCKET = 15 * MINUTE


def overview(context: AppContext, given: Parameters) -> Data:
    report, model = assess(context), context.model
    search, page = given.text("q") or "", given.number("page") or 1

    def read(tx: Transaction | None, now: int) -> Data:
        # Findings know a schedule by its stored name, which the source may be ahead of.
        listed_as = declared_names(model, tx)
        failing = failing_queues(tx, _failing(report)) if tx else {}
        troubled = [f.schedule for f in report.findings if f.schedule and f.severity != "info"]
        first = [listed_as.get(queue, queue) for queue in (*failing, *troubled)]
        waits = current_waits(tx) if tx else {}
        return {
            "report": report,
            "directory": directory(model, tx, now, search, page, first),
            "failing": {listed_as.get(q, q): Trouble.of(each) for q, each in failing.items()},
            "waits": {listed_as.get(queue, queue): wait for queue, wait in waits.items()},
        }

    def with_totals(tx: Transaction | None, now: int) -> Data:
        return read(tx, now) | {"totals": browsing.totals(tx)}

    if not any(each.code.startswith("database_") for each in report.findings):
        with suppress(StoreError):
            data = reading(context, with_totals)
            now = present(context)
            start = now - now % _LOAD_BUCKET
            load = expected_load(context, start, start + DAY, _LOAD_BUCKET)
            return data | {"load": [bucket._asdict() for bucket in load]}
    return read(None, present(context)) | {"totals": None, "load": None}


def _failing(report: Report) -> list[str]:
    return [each.schedule for each in report.findings if each.code == "failing" and each.schedule]
