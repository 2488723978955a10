"""Putting the rows of one task into the database, as recurrences."""

from typing import NamedTuple

from django.db import transaction

from duetime.app import App
from duetime.django.celery_beat.recurrences import plan_recurrences, rows_of
from duetime.django.celery_beat.rows import read_beat, read_rows
from duetime.django.settings import Database
from duetime.errors import printable
from duetime.operations.queries.recurrences import schedule_with_recurrences
from duetime.plurals import counted, some_of


class Import(NamedTuple):
    summary: str
    notes: list[str]
    is_complete: bool


def import_rows(app: App, task: str, name: str) -> Import:
    """In one transaction. It neither resumes nor removes a recurrence."""
    rows = rows_of(task, read_rows())
    schedule = schedule_with_recurrences(app._context, name)
    recurrences, left_out, remarks = plan_recurrences(task, rows, read_beat(), schedule)
    enabled = [each for each in recurrences if not each.paused]
    disabled = len(recurrences) - len(enabled)
    with transaction.atomic(Database.configured().alias):
        was_paused = {each.key: each.paused for each in app.recurrences.list(name)}
        app.recurrences.put_many(name, recurrences)
    if held := [each.key for each in enabled if was_paused.get(each.key)]:
        remarks.append(f"Enabled in beat, but left paused here: {some_of(held, 10)}")
    if strays := sorted(was_paused.keys() - {each.key for each in recurrences}):
        remarks.append(f"Not among these rows, and left as they are: {some_of(strays, 10)}")
    new = sum(each.key not in was_paused for each in recurrences)
    return Import(
        f"Imported {len(recurrences):,} of {counted(len(rows), 'row')} into {name}: {new:,} new,"
        f" {len(recurrences) - new:,} already known; {disabled:,} disabled, so paused",
        [printable(str(each)) for each in (*left_out, *remarks)],
        all(each.is_over for each in left_out),
    )
