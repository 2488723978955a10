"""The dashboard: pages and a JSON API, as an ASGI app. The modules beneath are internal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from duetime.errors import needs_extra

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from duetime.app import App

__all__ = ["dashboard"]


def dashboard(
    app: "App",
    *,
    token: str | None = None,
    read_only: bool = False,
    allowed_hosts: Iterable[str] | None = None,
) -> "ASGIApp":
    """An ASGI app to serve, or to mount under any prefix. It never runs work.

    With a `token`, browsers sign in with it and scripts send it as a bearer token.
    `allowed_hosts` are the names that it answers to; "*.example.com" and "*" are patterns.
    With neither, it answers only this machine.
    """
    with needs_extra("web", "The dashboard"):
        from duetime.web.access import Access
        from duetime.web.routing import Dashboard

    return Dashboard(app._context, Access(token, read_only, allowed_hosts))
