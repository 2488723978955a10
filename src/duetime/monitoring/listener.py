"""Serving /health and /metrics."""

import json
import re
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from duetime.durations import DAY
from duetime.engine.log import log
from duetime.engine.service import Service
from duetime.errors import Advice, UsageError
from duetime.monitoring.health import Health

_ADDRESS = re.compile(r"(?:(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9._-]*)):)?([0-9]{1,5})")
_LOOPBACK = "127.0.0.1"
_PROBLEMS_SHOWN = 20


class Listener(Service):
    """It serves from the moment it is made, so that it can say why a runner has not started."""

    poll = DAY

    def __init__(self, address: str | int, health: Health, metrics: Callable[[], bytes]) -> None:
        super().__init__()
        host, port = _split(address)
        try:
            self._server = _Server(host, port, health, metrics)
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise UsageError(
                f"cannot listen on {host} port {port}: {cause}. "
                + Advice("Give listen= another address.", cli="Give --listen another address.")
            ) from None
        self.port: int = self._server.server_address[1]
        threading.Thread(
            target=self._server.serve_forever, args=[0.1], name="duetime-listen", daemon=True
        ).start()
        shown = f"[{host}]" if ":" in host else host
        log.info("serving /health and /metrics on http://%s:%d", shown, self.port)

    def step(self) -> None:
        """The server has threads of its own."""

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()


def _split(address: str | int) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(str(address).strip())
    if not found or int(found[3]) > 65_535:
        raise UsageError(
            f"cannot listen on {str(address)[:100]!r}. Give PORT or HOST:PORT, such as 9464."
        )
    return found[1] or found[2] or _LOOPBACK, int(found[3])


class _Server(ThreadingTCPServer):
    # Not HTTPServer, which looks its own name up in DNS and may wait long for the answer.
    allow_reuse_address = daemon_threads = True

    def __init__(self, host: str, port: int, health: Health, metrics: Callable[[], bytes]) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.health, self.metrics = health, metrics
        super().__init__((host, port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    server_version, sys_version = "duetime", ""
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/health":
                problems = self.server.health.problems()[:_PROBLEMS_SHOWN]
                status = HTTPStatus.SERVICE_UNAVAILABLE if problems else HTTPStatus.OK
                body = json.dumps({"healthy": not problems, "problems": problems}) + "\n"
                self._answer(status, "application/json", body.encode())
            case "/metrics":
                kind = "text/plain; version=0.0.4; charset=utf-8"
                self._answer(HTTPStatus.OK, kind, self.server.metrics())
            case _:
                self._answer(HTTPStatus.NOT_FOUND, "text/plain", b"Try /health or /metrics.\n")

    do_HEAD = do_GET  # noqa: N815 (the name that http.server calls)

    def log_message(self, format: str, *args: object) -> None:
        """A probe every few seconds is not news."""

    def _answer(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)
