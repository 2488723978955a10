"""`duetime tenants`."""

import json
from functools import partial
from operator import attrgetter

import click

from duetime.app import App
from duetime.cadence import load_zone
from duetime.cli.database import announcing_creation, has_database, note_if_missing
from duetime.cli.importing import encoding_option, import_file
from duetime.cli.options import TIME, json_option, with_database
from duetime.cli.output import note, print_json, print_table, say
from duetime.errors import UsageError
from duetime.model.target import target_id
from duetime.operations.actions.tenants import add_tenants
from duetime.operations.queries.recurrences import listing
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
    """Remove a tenant and its recurrences, skip its unstarted firings and cancel its timers."""
    owner = "tenant:" + target_id(id, "a tenant's id")
    # Its recurrences go even if it was never added as a tenant.
    owned = sum(1 for _ in listing(app._context, None, owner))
    was_there = has_database(app._context) and app.tenants.remove(id)
    recurrences = f"{counted(owned, 'recurrence')} of {owner}"
    if was_there:
        say(f"Removed {id}" + (f", and {recurrences}" if owned else ""))
    elif owned:
        say(f"There is no tenant {id!r}. Removed {recurrences}")
    else:
        raise UsageError(f"there is no tenant {id!r} in {app._context.store.location}")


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
@encoding_option
@with_database
def import_tenants(app: App, file: str, encoding: str | None) -> None:
    """Add or update tenants from CSV or JSON Lines, all or nothing.

    FILE has an id for each, and may have tz and since. Other columns become the tenant's data.
    "-" reads standard input.
    """
    context = app._context
    import_file(context, TenantFile(file, encoding), "tenant", partial(add_tenants, context))
