"""`duetime convert`."""

import click

from duetime.sources.convert import convert_crontab


@click.command()
@click.argument("crontab")
@click.option("--system", is_flag=True, help="The crontab has a user column.")
def convert(crontab: str, system: bool) -> None:
    """Print a crontab as a schedule file."""
    # As bytes, so that the file is UTF-8 whatever the locale.
    click.echo(convert_crontab(crontab, system).encode(), nl=False)
