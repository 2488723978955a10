"""The calls of `App` that only read. Each imports what it needs when it is first made."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import TYPE_CHECKING, Self

from duetime.errors import DefinitionError, Problem, UsageError
from duetime.monitoring.alerts.urls import Notify, unsent_mail, urls_of
from duetime.operations.context import AppContext
from duetime.operations.names import ScheduleOrFunction, name_of, stored_name
from duetime.status import Status
from duetime.times import Time, parse_time, to_datetime

if TYPE_CHECKING:
    from duetime.operations.explain.explanation import Explanation
    from duetime.operations.forecast.simulate import Forecast
    from duetime.operations.queries.overview import Overview
    from duetime.operations.queries.schedules import ScheduleView
    from duetime.operations.readiness.report import Report
    from duetime.operations.records import Firing, LedgerEntry, PastAttempt


class Inspecting:
    _context: AppContext

    def check(self, *, notify: Notify = None) -> list[Problem]:
        """Every mistake in the declarations or, if there is none, every warning.

        `notify` is what the runner will be given.
        """
        from duetime.operations.queries.schedules import present
        from duetime.operations.readiness.source_warnings import warnings_about

        try:
            model = self._context.model
        except DefinitionError as error:
            return list(error.problems)
        warnings = warnings_about(model, present(self._context))
        return [*warnings, *unsent_mail(model, urls_of(notify))]

    def test_alerts(self, notify: Notify = None) -> dict[str, str | None]:
        """Send a test message to each URL. Returns, by its label, why it failed, or else None."""
        from duetime.monitoring.alerts.attach import send_test

        return send_test(notify)

    def schedules(self) -> list["ScheduleView"]:
        """Those declared here, and then those that only the database knows."""
        from duetime.operations.queries.schedules import list_schedules

        return list_schedules(self._context).schedules

    def next(
        self,
        name: ScheduleOrFunction,
        *,
        count: int = 5,
        after: Time | None = None,
        target: object = None,
    ) -> list[datetime]:
        """The coming instants. `tz target` is read in UTC, unless `target` names whose zone."""
        from duetime.operations.queries.schedules import coming_for_target, present

        if type(count) is not int or count < 0:
            raise UsageError(f"count must be a whole number, 0 or more, and not {count!r:.50}")
        schedule = self._context.model.schedule(self._name(name))
        start = present(self._context) if after is None else parse_time(after)
        coming = coming_for_target(self._context, schedule, start, target)
        return list(map(to_datetime, islice(coming, count)))

    def why(
        self, name: ScheduleOrFunction, *, at: Time | None = None, target: object = None
    ) -> "Explanation":
        """What became of an instant, by default the latest due, and why."""
        from duetime.operations.explain.why import explain

        return explain(self._context, self._name(name), optional_time(at), target)

    def overview(self) -> "Overview":
        """As `duetime status`: each schedule's last outcome and next instant."""
        from duetime.operations.queries.overview import overview

        return overview(self._context)

    def report(self) -> "Report":
        """Whether what is declared will fire. A database that is away is one of its findings."""
        from duetime.operations.readiness.report import assess

        return assess(self._context)

    def simulate(
        self,
        start: Time,
        end: Time,
        *,
        outages: Iterable[tuple[Time, Time]] = (),
        against: Self | None = None,
    ) -> "Forecast":
        """What would fire over a period. `against` is the app that a deploy at `start` replaces."""
        from duetime.operations.forecast.simulate import Outage, simulate

        return simulate(
            self._context,
            parse_time(start),
            parse_time(end),
            outages=[Outage(parse_time(began), parse_time(ended)) for began, ended in outages],
            against=against._context.model.schedules if against else None,
        )

    def firing(self, id: str) -> "Firing | None":
        """One firing or durable timer. None if the database does not show it."""
        from duetime.operations.queries.firings import get_firing

        return get_firing(self._context, id)

    def firings(
        self,
        schedule: ScheduleOrFunction | None = None,
        target: object = None,
        status: Status | str | None = None,
        *,
        key: object = None,
        since: Time | None = None,
        until: Time | None = None,
        newest_first: bool = False,
        limit: int | None = None,
    ) -> Iterator["Firing"]:
        """The firings and durable timers that match, by instant. Both ends of the span count."""
        from duetime.operations.queries.firings import filter_of, list_firings

        queue = None if schedule is None else self._queue(schedule, wants_timers=key is not None)
        wanted = filter_of(queue, target, status, key, optional_time(since), optional_time(until))
        return list_firings(self._context, wanted, newest_first=newest_first, limit=limit)

    def attempts(self, id: str) -> list["PastAttempt"]:
        """A firing's attempts that did not complete, oldest first."""
        from duetime.operations.queries.details import firing_details

        return firing_details(self._context, id).past_attempts

    def ledger(self, schedule: ScheduleOrFunction | None = None) -> Iterator["LedgerEntry"]:
        """All that is not a firing, oldest first: dropped instants, revisions, operators' acts."""
        from duetime.operations.records import LedgerEntry

        name = None if schedule is None else self._name(schedule)
        with self._context.store.peek() as tx:
            rows = tx.ledger.newest(name and stored_name(self._context, tx, name)) if tx else []
        return map(LedgerEntry.of, reversed(rows))

    def _name(self, schedule: object) -> str:
        return name_of(self._context, schedule)

    def _queue(self, schedule: object, *, wants_timers: bool = False) -> str:
        if callable(schedule):
            return self._context.model.queue_of(schedule, wants_timers=wants_timers)
        return self._name(schedule)


def optional_time(time: Time | None) -> int | None:
    return None if time is None else parse_time(time)
