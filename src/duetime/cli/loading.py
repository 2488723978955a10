"""Making one app of the sources that a command names."""

from collections.abc import Sequence
from pathlib import Path

import click

from duetime.app import App
from duetime.cli.output import note
from duetime.errors import DefinitionError, UsageError
from duetime.sources.loading import load_sources


def project_app() -> App | None:
    """That of a framework whose own command has called ours, as `manage.py duetime` does."""
    return click.get_current_context().find_object(App)


def load_app(
    sources: Sequence[str],
    crontabs: Sequence[str] = (),
    system: bool = False,
    project: App | None = None,
) -> App:
    """One app that holds all that these declare."""
    if system:
        crontabs = [*crontabs, *filter(_is_crontab, sources)]
        sources = [source for source in sources if not _is_crontab(source)]
        if not crontabs:
            raise UsageError("--system describes a crontab. Name one with --crontab FILE.")
    app = load_sources(sources, App, project)
    for crontab in dict.fromkeys(crontabs):
        app.load_crontab(crontab, system=system)
    return app


def without_broken_declarations(app: App) -> App:
    """A mistake in a source must not put the kill switch out of reach."""
    try:
        app._registry.build()
    except DefinitionError as error:
        files = {problem.position.file if problem.position else "" for problem in error.problems}
        # Python that did not load might have named another database.
        is_known = app._context.location is not None or app is project_app()
        if not is_known and not all(map(_is_data, files)):
            raise
        note("warning: the source has problems, and is ignored. `duetime check` lists them.")
        bare = type(app)(migrate=app._context.migrate)
        bare._context.location = app._context.location
        return bare
    return app


def _is_crontab(source: str) -> bool:
    return f"/{source}".lower().endswith((".crontab", "/crontab", "cron.d", "cron.d/"))


def _is_data(file: str) -> bool:
    is_in_cron_folder = Path(file).parent.name.endswith("cron.d") and not Path(file).suffix
    return is_in_cron_folder or _is_crontab(file) or file.lower().endswith((".sched", ".lua"))
