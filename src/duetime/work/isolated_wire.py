"""What passes between a runner and its child: lines of JSON, on a socket of their own."""

import json
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from duetime.model.fire import Fire
from duetime.times import format_time, parse_time
from duetime.work.outside import fields_of
from duetime.work.payloads import encode_payload

Message = dict[str, Any]


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        connection.set_inheritable(False)
        self._socket = connection
        self._received = bytearray()

    def send(self, message: Message) -> None:
        self._socket.settimeout(None)
        self._socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self, timeout: float | None = None) -> Message | None:
        """The next message, or None if it is not all here yet. The two ends speak in turn."""
        self._socket.settimeout(timeout)
        while not self._received.endswith(b"\n"):
            try:
                chunk = self._socket.recv(1 << 16)
            except TimeoutError:
                return None
            if not chunk:
                raise EOFError
            self._received += chunk
        message: Message = json.loads(self._received)
        self._received.clear()
        return message

    def close(self) -> None:
        self._socket.close()


def describe_fire(fire: Fire) -> Message:
    tenant = None
    if (target := fire.tenant) is not None:
        since = None if target.since is None else format_time(parse_time(target.since))
        tenant = [target.id, target.tz, since, encode_payload(target.data, "data")]
    zone = getattr(fire.local.tzinfo, "key", "UTC")
    return fields_of(fire) | {"zone": zone, "tenant": tenant, "owner": fire.owner}


def describe_trace() -> dict[str, str]:
    """The current span, as headers would carry it. Empty, and free, where nothing traces."""
    carrier: dict[str, str] = {}
    if "opentelemetry.trace" in sys.modules:
        from opentelemetry.propagate import inject

        inject(carrier)
    return carrier


@contextmanager
def within_trace(carrier: dict[str, str]) -> Iterator[None]:
    """Spans that are made in the block are children of the one described."""
    if not carrier:
        yield
        return
    from opentelemetry import context, propagate

    token = context.attach(propagate.extract(carrier))
    try:
        yield
    finally:
        context.detach(token)
