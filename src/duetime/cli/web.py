"""`duetime web`: serve the dashboard."""

import socket

import click

from duetime.app import App
from duetime.cli.options import with_database
from duetime.cli.output import note
from duetime.errors import UsageError, needs_extra


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8420,
    show_default=True,
    metavar="N",
    help="0 takes any free port.",
)
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    metavar="ADDRESS",
    help="Any but a loopback address needs a token.",
)
@click.option(
    "--token",
    envvar="DUETIME_WEB_TOKEN",
    metavar="TOKEN",
    help="What visitors must give. DUETIME_WEB_TOKEN keeps it out of the process list.",
)
@click.option("--read-only", is_flag=True, help="Refuse every action.")
@click.option(
    "--allow-host",
    "allowed_hosts",
    multiple=True,
    metavar="NAME",
    help="Answer only to this host name. May be repeated.",
)
@with_database
def web(
    app: App,
    port: int,
    host: str,
    token: str | None,
    read_only: bool,
    allowed_hosts: tuple[str, ...],
) -> None:
    """Serve the dashboard. It runs no work."""
    with needs_extra("web", "duetime web"):
        import uvicorn

        from duetime.web import dashboard
        from duetime.web.access import is_loopback

    host = host.strip("[]")
    if token is None and not is_loopback(host):
        raise UsageError(
            f"--host {host} would let other machines in, so it needs a token."
            " Set DUETIME_WEB_TOKEN, or give --token."
        )
    pages = dashboard(app, token=token, read_only=read_only, allowed_hosts=allowed_hosts or None)
    database = app._context.store.location
    with _listen(host, port) as listener:
        name = f"[{host}]" if ":" in host else host
        note(f"The dashboard for {database} is at http://{name}:{listener.getsockname()[1]}/")
        config = uvicorn.Config(pages, log_level="warning", timeout_graceful_shutdown=5, ws="none")
        uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    """Ourselves, to learn which port 0 became, and to say plainly why one cannot be had."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise UsageError(
            f"cannot listen on {host}, port {port}: {error}. Choose another --port or --host."
        ) from None
    # asyncio does this only for sockets of its own. Without it, each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
