"""Are recurrences being planned? Each check reads the head of an index, however many there are."""

from collections.abc import Iterator

from duetime.durations import roughly
from duetime.model.schedule import Schedule
from duetime.operations.queries.paging import MOST_COUNTED
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.progress import overdue_after
from duetime.operations.readiness.survey import Survey
from duetime.plurals import counted, some_of
from duetime.store.reports.recurrences import RecurrenceQueries
from duetime.store.tables.recurrence_sets import RecurrenceSet
from duetime.times import format_time, to_datetime

_MOST_NAMED = 5


def check(survey: Survey) -> Iterator[Finding]:
    yield from _holidays_running_out(survey)
    for recurrence_set in survey.tx.recurrence_sets.all():
        name, row = recurrence_set.schedule, survey.schedules.get(recurrence_set.schedule)
        schedule = row and (row.in_force or survey.tx.schedules.latest_definition(name))
        if not row or not schedule or row.retired_at is not None:
            continue
        if not schedule.is_per_recurrence:
            yield from _stranded(survey, recurrence_set)
        elif row.paused_at is None and row.enabled:
            yield from _overdue(survey, recurrence_set, schedule, row.changed_at)
            yield from _unreadable(survey, recurrence_set)


def _overdue(
    survey: Survey, recurrence_set: RecurrenceSet, schedule: Schedule, changed_at: int
) -> Iterator[Finding]:
    name, now = recurrence_set.schedule, survey.now
    runners = survey.declarers([name]).get(name, [])
    due_at = survey.tx.recurrence_sets.heads([name])[name].wake_at
    patience = overdue_after(max((each.lease for each in runners), default=0), schedule.grace)
    if due_at is None or due_at >= now - patience:
        return
    advice = "Start a runner that declares it."
    if runners:
        planned_at = (cursor.through for cursor in survey.tx.cursors.of(name))
        progress_at = max(changed_at, min(each.started_at for each in runners), *planned_at)
        # While they wait for room, it is their schedule's firings that are judged.
        if progress_at >= now - patience or survey.ready_at.get(name, now + 1) <= now:
            return
        advice = (
            "Look for a long transaction that has edited one, and read the log of"
            f" {some_of([runner.name for runner in runners])}."
        )
    count = RecurrenceQueries(survey.tx.session).count_due(
        recurrence_set.id, now - patience, MOST_COUNTED
    )
    message = (
        f"{counted(count, 'recurrence', limit=MOST_COUNTED)} of {name}"
        f" {'is' if count == 1 else 'are'} overdue and not being planned. The first has been due"
        f" since {format_time(due_at)}, for {roughly(now - due_at)}."
    )
    yield Finding("recurrences_overdue", "error", name, message, advice)


def _holidays_running_out(survey: Survey) -> Iterator[Finding]:
    tx, this_year = survey.tx, to_datetime(survey.now).year
    for code, edition in sorted(tx.holidays.in_force().items()):
        year = tx.holidays.dates(edition).last_year
        if year <= this_year + 1 and tx.recurrences.any_go_by([edition.id]):
            yield Finding(
                *("holidays_unknown", "error" if year < this_year else "warning", None),
                f"The holidays of {code} are known only through {year}, and the recurrences that"
                " go by them fire nothing after that.",
                "Upgrade the holidays package.",
            )


def _unreadable(survey: Survey, recurrence_set: RecurrenceSet) -> Iterator[Finding]:
    name = recurrence_set.schedule
    if keys := RecurrenceQueries(survey.tx.session).unreadable(recurrence_set.id, MOST_COUNTED):
        yield Finding(
            *("recurrences_unreadable", "error", name),
            f"A runner cannot read the cadence of {some_of(keys, _MOST_NAMED)}, of {name}."
            " The other recurrences fire as usual.",
            "Put each again, or remove it. If a newer duetime put them, upgrade the runners.",
        )


def _stranded(survey: Survey, recurrence_set: RecurrenceSet) -> Iterator[Finding]:
    name = recurrence_set.schedule
    if RecurrenceQueries(survey.tx.session).page(recurrence_set.id, 1):
        yield Finding(
            *("recurrences_unused", "warning", name),
            f"{name} has recurrences, which do not fire, since it now has its own cadence.",
            "Give it scope per_recurrence again, or remove them.",
        )
