"""`duetime tenants`."""

import codecs
import json
from collections.abc import Iterator
from operator import attrgetter

import click

from duetime.app import App
from duetime.cadence import load_zone
from duetime.cli.database import announcing_creation, has_database, note_if_missing
from duetime.cli.options import TIME, json_option, with_database
from duetime.cli.output import note, print_json, print_table, progress, say
from duetime.errors import UsageError
from duetime.model.target import Target
from duetime.operations.actions.tenants import add_tenants
from duetime.plurals import counted
from duetime.sources.tenant_file import TenantFile
from duetime.times import to_datetime
from duetime.work.payloads import plain_json


@click.group()
def tenants() -> None:
    """Manage the targets of per_tenant schedules."""


@tenants.command()
@click.argument("id")
@click.option("--tz", default="UTC", show_default=True, metavar="ZONE", help="An IANA name.")
@click.option("--since", type=TIME, help="When it starts to take part.  [default: now]")
@click.option("--data", metavar="JSON", help="What inputs see as tenant.data.")
@with_database
def add(app: App, id: str, tz: str, since: int | None, data: str | None) -> None:
    """Add a tenant, or replace its zone and data."""
    try:
        value = None if data is None else json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UsageError(f'--data must be JSON, such as {{"plan": "pro"}}: {error}') from None
    start = None if since is None else to_datetime(since)
    with announcing_creation(app._context):
        is_new = app.tenants.add(id, tz, since=start, data=value)
    say(f"{'Added' if is_new else 'Updated'} {id} ({load_zone(tz).name})")


@tenants.command()
@click.argument("id")
@with_database
def remove(app: App, id: str) -> None:
    """Remove a tenant, skip its unstarted firings and cancel its timers."""
    if not (has_database(app._context) and app.tenants.remove(id)):
        raise UsageError(f"there is no tenant {id!r} in {app._context.store.location}")
    say(f"Removed {id}")


@tenants.command("list")
@json_option
@with_database
def list_tenants(app: App, as_json: bool) -> None:
    """Every tenant, by id."""
    everyone = sorted(app.tenants.list(), key=attrgetter("id"))
    if as_json:
        print_json(iter(everyone))
    elif everyone:
        rows = (
            (t.id, t.tz, t.since, None if t.data is None else plain_json(t.data)) for t in everyone
        )
        print_table(("id", "tz", "since", "data"), rows, optional=("since", "data"))
    else:
        note("There are no tenants.")
        note_if_missing(app._context)


@tenants.command("import")
@click.argument("file")
@click.option("--encoding", metavar="NAME", help="Such as cp1251.  [default: detected]")
@with_database
def import_tenants(app: App, file: str, encoding: str | None) -> None:
    """Add or update tenants from CSV or JSON Lines, all or nothing.

    FILE has an id for each, and may have tz and since. Other columns become the tenant's data.
    "-" reads standard input.
    """
    source, written = TenantFile(file, encoding), 0
    with announcing_creation(app._context), progress("Importing") as advance:

        def read() -> Iterator[Target]:
            for tenant in source:
                if source.count % 1000 == 0:
                    advance(0, source.count)
                yield tenant

        def on_written(count: int) -> None:
            nonlocal written
            written += count
            advance(written, source.count)

        added = add_tenants(app._context, read(), on_written)
    used = codecs.lookup(source.lines.encoding or "utf-8").name
    if used not in ("ascii", "utf-8", "utf-8-sig"):
        advice = "" if encoding else " If that is wrong, name the right one with --encoding."
        note(f"The file was read as {used}.{advice}")
    if source.without_zone:
        note(
            f"warning: no tz is given for {counted(source.without_zone, 'tenant')}, so UTC is used"
        )
    say(f"Imported {counted(written, 'tenant')}: {added:,} new, {written - added:,} already known")
