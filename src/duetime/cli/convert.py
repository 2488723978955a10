"""`duetime convert`."""

import click

from duetime.cli.output import note
from duetime.errors import worded
from duetime.sources.convert import convert_crontab


@click.command()
@click.argument("crontab")
@click.option("--system", is_flag=True, help="The crontab has a user column.")
def convert(crontab: str, system: bool) -> None:
    """Print a crontab, or a folder of them, as a schedule file."""
    text = convert_crontab(crontab, system, lambda problem: note(worded(problem, "cli") + "\n"))
    # As bytes, so that the file is UTF-8 whatever the locale.
    click.echo(text.encode(), nl=False)
