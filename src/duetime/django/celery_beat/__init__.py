"""Internal. Converting django-celery-beat's tables.

`rows` reads, `declarations` decides, and `source` writes.
"""

from datetime import UTC, datetime
from typing import NamedTuple

from django.conf import settings

from duetime.django.celery_beat.declarations import Beat, Declaration, LeftOut, carry_over
from duetime.django.celery_beat.rows import read_rows
from duetime.django.celery_beat.source import write_source
from duetime.errors import needs_extra, printable
from duetime.plurals import counted
from duetime.sources.celery_beat import zone_of

_NO_CELERY_APP = (
    "Django loads no Celery app, so tasks would go to Celery's default broker."
    " Import yours in the project's __init__.py, and convert again."
)


class Conversion(NamedTuple):
    source: str
    notes: list[str]
    is_complete: bool


def convert_tables() -> Conversion:
    with needs_extra("celery", "converting django-celery-beat's tables"):
        from celery import current_app

    has_zones = getattr(settings, "DJANGO_CELERY_BEAT_TZ_AWARE", True)
    beat = Beat(
        now=datetime.now(UTC),
        only_zone=None if has_zones else zone_of(current_app),
        cron_deadline=current_app.conf.beat_cron_starting_deadline or None,
    )
    outcomes = [carry_over(row, beat) for row in read_rows()]
    carried = [each for each in outcomes if isinstance(each, Declaration)]
    left_out = [each for each in outcomes if isinstance(each, LeftOut)]
    notes = [printable(str(each)) for each in left_out]
    if current_app.main == "default":
        notes.append(_NO_CELERY_APP)
    notes.append(f"Carried over {len(carried):,} of {counted(len(outcomes), 'row')}.")
    return Conversion(write_source(carried, notes), notes, all(each.is_over for each in left_out))
