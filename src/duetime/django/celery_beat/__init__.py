"""Internal. Converting django-celery-beat's tables.

`rows` reads, `declarations` and `recurrences` decide, and `source` and `importing` write.
"""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from duetime.django.celery_beat.declarations import (
    Declaration,
    LeftOut,
    as_schedule,
    carry_over,
    tried,
)
from duetime.django.celery_beat.recurrences import plan_recurrences, rows_of, shared_schedule
from duetime.django.celery_beat.rows import read_beat, read_rows
from duetime.django.celery_beat.source import write_source
from duetime.errors import UsageError, printable
from duetime.operations.phrases import command
from duetime.plurals import counted

_MANY_ROWS = 50
_NO_CELERY_APP = (
    "Django loads no Celery app, so tasks would go to Celery's default broker."
    " Import yours in the project's __init__.py, and convert again."
)


class Conversion(NamedTuple):
    source: str
    notes: list[str]
    is_complete: bool


def convert_tables(shared_tasks: Sequence[str] = ()) -> Conversion:
    """Each of `shared_tasks` gets one per_recurrence schedule, in place of one for each row."""
    beat, rows = read_beat(), read_rows()
    own = [row for row in rows if row.task not in shared_tasks]
    outcomes = [carry_over(row, beat, tried) for row in own]
    carried = [each for each in outcomes if isinstance(each, Declaration)]
    left_out = [each for each in outcomes if isinstance(each, LeftOut)]
    count, remarks = len(carried), list(_suggestions(carried))
    for task in dict.fromkeys(shared_tasks):
        if any(each.name == task for each in carried):
            raise UsageError(f"{task!r} also names a row of another task. Rename that row.")
        its_rows = rows_of(task, rows)
        shared = shared_schedule(task, its_rows, beat)
        plan = plan_recurrences(task, its_rows, beat, as_schedule(shared))
        carried.append(shared)
        left_out += plan.left_out
        count += len(plan.recurrences)
        step = command("recurrences", "import-celery-beat", task)
        remarks += plan.remarks
        remarks.append(
            f"{task!r} has {counted(len(plan.recurrences), 'recurrence')}, in no database yet."
            f" With this file in place, run: python manage.py {step}"
        )
    if not beat.has_app:
        remarks.append(_NO_CELERY_APP)
    notes = [printable(str(each)) for each in (*left_out, *remarks)]
    notes.append(f"Carried over {count:,} of {counted(len(rows), 'row')}.")
    return Conversion(write_source(carried, notes), notes, all(each.is_over for each in left_out))


def _suggestions(carried: list[Declaration]) -> Iterator[str]:
    for task, count in Counter(each.call["task"] for each in carried).most_common():
        if count >= _MANY_ROWS:
            yield (
                f"{count:,} rows send {task!r}. If your code makes them, convert again with"
                f" --recurrences {shlex.quote(task)}"
            )
