"""Declaring work that happens outside Python: commands and gateway operations."""

from collections.abc import Collection, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from duetime.durations import Duration
from duetime.model.policies import Retry
from duetime.model.secrets import Env
from duetime.sources.call_sites import CallSite
from duetime.sources.loading import LoadingDeclarations


class ExternalDeclarations(LoadingDeclarations):
    def command(
        self,
        name: str,
        argv: Sequence[str | PathLike[str]] | None = None,
        *,
        shell: str | None = None,
        cwd: str | PathLike[str] | None = None,
        env: Mapping[str, str | Env] | None = None,
        stdin: str | None = None,
        run_as_sudo: bool = False,
        timeout: Duration | None = None,
        retry: Retry | None = None,
        limit: str | None = None,
    ) -> None:
        """Declare a program to run: `argv`, or else a line for the `shell`.

        The firing and its inputs arrive as DUETIME_* variables, and as JSON on standard input
        unless `stdin` is given.
        """
        self._declare_external("command", locals(), CallSite())

    def gateway(
        self,
        name: str,
        *,
        post: str | Env | None = None,
        put: str | Env | None = None,
        patch: str | Env | None = None,
        delete: str | Env | None = None,
        get: str | Env | None = None,
        headers: Mapping[str, str | Env] | None = None,
        retry_statuses: int | Collection[int] | None = None,
        proxy: str | Env | None = None,
        celery: str | None = None,
        broker: str | Env | None = None,
        queue: str | None = None,
        run_as_sudo: bool = False,
        timeout: Duration | None = None,
        retry: Retry | None = None,
        limit: str | None = None,
    ) -> None:
        """Declare an HTTP request by its method and URL, or a `celery` task with its `broker`.

        A request is retried on `retry_statuses` as well as on 408, 429 and 5xx.
        """
        self._declare_external("gateway", locals(), CallSite())

    def load_crontab(self, path: str | PathLike[str], *, system: bool = False) -> None:
        """Add a crontab of any name, or a folder like cron.d. `system` means a user column."""
        self._load_crontab(Path(path), system)

    def load_celery_beat(self, celery_app: Any) -> None:
        """Declare each entry of the app's `beat_schedule` as a schedule of the same name.

        If any entry cannot keep its meaning, none is declared, and `DefinitionError` names it.
        """
        from duetime.sources.celery_beat import load_celery_beat

        load_celery_beat(self._registry, celery_app, CallSite()[""])

    def _declare_external(self, kind: str, arguments: Mapping[str, Any], site: CallSite) -> None:
        """The arguments are the keys of a schedule file's block, where `headers` is `header`."""
        from duetime.sources.external_blocks import declare_block

        values = {
            "header" if key == "headers" else key: value
            for key, value in arguments.items()
            if key not in ("self", "name") and value is not None
        }
        declare_block(self._registry, kind, arguments["name"], values, site)
