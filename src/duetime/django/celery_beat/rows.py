"""Reading the tables. In plain SQL, so that the package need not be installed any more."""

from datetime import UTC, datetime, tzinfo
from typing import Any, NamedTuple

from django.apps import apps
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, Error, connections, router

from duetime.errors import StoreError, needs_extra
from duetime.sources.celery_beat import zone_of


class Row(NamedTuple):
    """A periodic task and its schedule, as they are stored."""

    name: str
    description: str
    enabled: bool
    one_off: bool
    total_run_count: int
    start_time: datetime | None
    expires: datetime | None
    last_run_at: datetime | None
    date_changed: datetime

    task: str
    args: str
    kwargs: str
    headers: str | None
    queue: str | None
    exchange: str | None
    routing_key: str | None
    priority: int | None
    expire_seconds: int | None

    every: int | None
    period: str
    minute: str | None
    hour: str
    day_of_month: str
    month_of_year: str
    day_of_week: str
    timezone: str | None
    solar_id: int | None
    clocked_time: datetime | None


class Beat(NamedTuple):
    """What beat knows besides its rows."""

    now: datetime
    only_zone: str | None
    """The zone of every crontab, if beat is set to ignore their own."""
    cron_deadline: float | None
    has_app: bool
    """False if Django loads no Celery app, so that Celery's default stands in."""


def read_beat() -> Beat:
    with needs_extra("celery", "converting django-celery-beat's tables"):
        from celery import current_app

    has_zones = getattr(settings, "DJANGO_CELERY_BEAT_TZ_AWARE", True)
    return Beat(
        now=datetime.now(UTC),
        only_zone=None if has_zones else zone_of(current_app),
        cron_deadline=current_app.conf.beat_cron_starting_deadline or None,
        has_app=current_app.main != "default",
    )


def read_rows() -> list[Row]:
    """In the order of their names. The one query gives one consistent view."""
    connection = connections[_alias()]
    columns = ", ".join(map(connection.ops.quote_name, Row._fields))
    try:
        with connection.cursor() as cursor:
            cursor.execute(f"""
                SELECT {columns}
                FROM django_celery_beat_periodictask t
                LEFT JOIN django_celery_beat_intervalschedule i ON i.id = t.interval_id
                LEFT JOIN django_celery_beat_crontabschedule c ON c.id = t.crontab_id
                LEFT JOIN django_celery_beat_clockedschedule k ON k.id = t.clocked_id
                ORDER BY t.name
            """)
            found = cursor.fetchall()
    except Error as error:
        cause = str(error).strip().partition("\n")[0]
        raise StoreError(
            f'cannot read django-celery-beat\'s tables in DATABASES["{connection.alias}"]: {cause}.'
            " Use the settings that beat runs with, and apply the package's migrations."
        ) from None
    zone = connection.timezone or UTC  # Without USE_TZ, beat takes stored times for UTC.
    return [Row._make(_aware(value, zone) for value in values) for values in found]


def _alias() -> str:
    if not apps.is_installed("django_celery_beat"):
        return DEFAULT_DB_ALIAS
    return router.db_for_read(apps.get_model("django_celery_beat", "PeriodicTask"))


def _aware(value: Any, zone: tzinfo) -> Any:
    if isinstance(value, datetime) and value.tzinfo is None:
        return value.replace(tzinfo=zone)
    return value
