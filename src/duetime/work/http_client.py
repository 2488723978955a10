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
from functools import cached_property, partial
from http.client import HTTPException, HTTPResponse
from typing import NamedTuple
from urllib.parse import SplitResult

from urllib3.connection import HTTPConnection, HTTPSConnection, ProxyConfig
from urllib3.exceptions import HTTPError
from urllib3.util.ssltransport import SSLTransport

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


class Proxy(NamedTuple):
    url: SplitResult
    headers: Mapping[str, str]
    """For the proxy alone: the server behind it never sees them."""


class _FinalResponse(HTTPResponse):
    """http.client passes over a 100, but would take a 102 or a 103 for the answer."""

    def begin(self) -> None:
        super().begin()
        while 102 <= self.status < 200:
            self.headers = None  # type: ignore[assignment]  # Or `begin` would read nothing.
            super().begin()


class _Idle(NamedTuple):
    connection: HTTPConnection
    key: object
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
        proxy: Proxy | None,
    ) -> Reply:
        """Wait for the reply until `fire` is cancelled. Any failure is a ConnectionError."""
        key = (os.getpid(), url.scheme, url.netloc, proxy)
        connection = self._reuse(key) or self._new(url, proxy)
        connection.response_class = _FinalResponse
        if proxy and url.scheme == "http":
            # Plain requests are forwarded, since most proxies allow tunnels only to port 443.
            path = f"http://{_authority(url, url.port)}{path}"
            headers = {**headers, **proxy.headers}
        is_reusable = False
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
                is_reusable = response.isclosed() and response.status != 101
            if not is_reusable:
                response.close()
            return Reply(response.status, response.headers.get("Retry-After", "").strip(), content)
        except (HTTPError, HTTPException, OSError) as error:
            cause = error.__cause__ or error
            raise ConnectionError(str(cause) or type(cause).__name__) from None
        finally:
            fire.on_cancel(None)
            if is_reusable and not fire.cancelled:
                self._idle.append(_Idle(connection, key, time.monotonic()))
            else:
                connection.close()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().connection.close()

    def _reuse(self, key: object) -> HTTPConnection | None:
        with suppress(IndexError):
            while idle := self._idle.popleft():
                fresh = idle.key == key and time.monotonic() - idle.since < _SECONDS_IDLE
                if fresh and idle.connection.is_connected:
                    return idle.connection
                idle.connection.close()
        return None

    def _new(self, url: SplitResult, proxy: Proxy | None) -> HTTPConnection:
        peer = proxy.url if proxy else url
        host, port = _host(peer), peer.port or (80 if peer.scheme == "http" else 443)
        if url.scheme == peer.scheme == "http":
            return HTTPConnection(host, port, timeout=_SECONDS_TO_CONNECT)
        connect = partial(
            HTTPSConnection, host, port, timeout=_SECONDS_TO_CONNECT, ssl_context=self._tls
        )
        if not proxy or url.scheme == "http":
            return connect()
        connection = connect(proxy_config=ProxyConfig(self._tls, False, None, None))
        headers = {"Host": _authority(url, url.port or 443), **proxy.headers}
        connection.set_tunnel(_host(url), url.port or 443, headers, peer.scheme)
        return connection

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        return ssl.create_default_context()


def _host(url: SplitResult) -> str:
    return (url.hostname or "").encode("idna").decode()


def _authority(url: SplitResult, port: int | None) -> str:
    host = _host(url)
    return (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")


def _shut(sock: socket.socket | SSLTransport) -> None:
    if isinstance(sock, SSLTransport):  # TLS inside a proxy's own TLS.
        sock = sock.socket
    # The plain socket's method: a TLS socket's own would unwrap it under the thread that reads it.
    with suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)
