"""HTTP requests that can be cut short, on connections that are reused while they are busy.

urllib3's pools hide the socket that a cancel must shut, and log whole URLs, so this uses its
connections directly.
"""

import os
import socket
import ssl
import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from http.client import HTTPException
from typing import NamedTuple
from urllib.parse import SplitResult

from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError

from duetime.model.fire import LiveFire

_SECONDS_TO_CONNECT = 10
# Less than any server's keep-alive, so that no request races the server's closing.
_SECONDS_IDLE = 1
_BODY_READ = 64 * 1024


class Reply(NamedTuple):
    status: int
    retry_after: str
    body: bytes
    """Only its start."""


class _Idle(NamedTuple):
    connection: HTTPConnection
    key: tuple[int, str, str]
    since: float


class Client:
    def __init__(self) -> None:
        self._idle: deque[_Idle] = deque()

    def request(
        self,
        method: str,
        url: SplitResult,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None,
        fire: LiveFire,
    ) -> Reply:
        """Wait for the reply until `fire` is cancelled. Any failure is a ConnectionError."""
        key = (os.getpid(), url.scheme, url.netloc)
        connection = self._reuse(key) or self._new(url)
        finished = False
        try:
            if connection.sock is None:
                connection.connect()
            connection.timeout = None
            sock = connection.sock
            fire.on_cancel(lambda: _shut(sock))
            connection.request(method, path, body, headers, preload_content=False)
            response = connection.getresponse()
            content = b""
            # The status has settled the outcome, whatever becomes of the body.
            with suppress(HTTPError, OSError):
                content = response.read(_BODY_READ, decode_content=False)
                finished = response.isclosed()
            if not finished:
                response.close()
            return Reply(response.status, response.headers.get("Retry-After", "").strip(), content)
        except (HTTPError, HTTPException, OSError) as error:
            cause = error.__cause__ or error
            raise ConnectionError(str(cause) or type(cause).__name__) from None
        finally:
            fire.on_cancel(None)
            if finished and not fire.cancelled:
                self._idle.append(_Idle(connection, key, time.monotonic()))
            else:
                connection.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().connection.close()

    def _reuse(self, key: tuple[int, str, str]) -> HTTPConnection | None:
        with suppress(IndexError):
            while idle := self._idle.popleft():
                fresh = idle.key == key and time.monotonic() - idle.since < _SECONDS_IDLE
                if fresh and idle.connection.is_connected:
                    return idle.connection
                idle.connection.close()
        return None

    def _new(self, url: SplitResult) -> HTTPConnection:
        host = url.hostname or ""
        if url.scheme == "http":
            return HTTPConnection(host, url.port or 80, timeout=_SECONDS_TO_CONNECT)
        return HTTPSConnection(
            host, url.port or 443, timeout=_SECONDS_TO_CONNECT, ssl_context=self._tls
        )

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


def _shut(sock: socket.socket) -> None:
    # The plain socket's method: a TLS socket's own would unwrap it under the thread that reads it.
    with suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)
