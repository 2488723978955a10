"""Internal: `duetime run --reload`.

The command starts itself again as a child, which is the runner. The parent imports none of the
user's code, so no mistake there can stop it.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from duetime.cli.loading import project_app
from duetime.errors import UsageError, needs_extra
from duetime.operations.configuration import configured_sources


def reloadable(command: Callable[..., None]) -> Callable[..., None]:
    """Add --reload. It goes outside `with_app`, so that it acts before any source is loaded."""

    @click.option("--reload", is_flag=True, help="Restart when a source changes. For development.")
    @wraps(command)
    def with_reload(reload: bool, **options: Any) -> None:
        if reload:
            from duetime.cli.reload.child import imported_files, join_supervisor

            if options["once"]:
                raise UsageError("choose one of --once and --reload")
            sources = [*options["sources"], *options["crontabs"]]
            if project_app():
                sources += imported_files()
            elif not sources:
                sources += configured_sources()
            if sources and not join_supervisor():
                with needs_extra("reload", "--reload"):
                    from duetime.cli.reload.supervisor import Supervisor
                raise click.exceptions.Exit(Supervisor(sources).run())
        command(**options)

    return with_reload
