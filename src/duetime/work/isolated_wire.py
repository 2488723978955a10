"""What passes between a runner and its child: lines of JSON, on a socket of their own."""

import json
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib import import_module
from typing import Any

from duetime.cadence import load_zone
from duetime.errors import UsageError
from duetime.model.fire import Fire, FireTransaction, require_tenant
from duetime.model.target import Target
from duetime.times import format_time, parse_time, to_datetime
from duetime.work.outside import fields_of
from duetime.work.payloads import decode_payload, encode_payload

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
    return fields_of(fire) | {"zone": getattr(fire.local.tzinfo, "key", "UTC"), "tenant": tenant}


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


class ChildFire:
    """The Fire that isolated work receives."""

    # A child is killed, never asked.
    cancelled = child_has_committed = False
    output: str | None = None

    def __init__(self, fields: Message, runner: Channel) -> None:
        self.id: str = fields["id"]
        self.at = datetime.fromisoformat(fields["at"])
        self.local = self.at.astimezone(load_zone(fields["zone"]).tzinfo)
        previous_at = fields["previous_at"]
        self.previous_at = datetime.fromisoformat(previous_at) if previous_at else None
        self.schedule: str | None = fields["schedule"]
        self.target: str | None = fields["target"]
        self.attempt: int = fields["attempt"]
        self.manual: bool = fields["manual"]
        self.elevated: bool = fields["elevated"]
        self.tenant: Target | None = None
        if fields["tenant"]:
            id, tz, since, data = fields["tenant"]
            self.tenant = Target(
                id, tz, since and to_datetime(parse_time(since)), decode_payload(data)
            )
        self._runner = runner
        self.block: Any = None
        """What `transaction` returned."""
        self._transaction_used = False

    def require_tenant(self, id: object) -> None:
        require_tenant(self, id)

    def transaction(self) -> FireTransaction:
        if self._transaction_used:
            raise UsageError("fire.transaction() can be used only once in an attempt")
        self._transaction_used = True
        self._runner.send({"is": "claim_token_wanted"})
        answer = self._runner.receive()
        assert answer is not None
        if "claim_token" not in answer:
            raise UsageError(answer["why"])
        # By name: the engine is a layer above, and most children never need it.
        engine = import_module("duetime.engine.running.user_transaction")
        transaction: FireTransaction = engine.transaction_for(answer["claim_token"])
        self.block = transaction
        return transaction

    def on_cancel(self, stop: object) -> None:
        """Nothing would ever call it."""

    def claim_token(self) -> str:
        raise UsageError("isolated work cannot start isolated work")
