"""The Fire that isolated work receives."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec

from duetime.cadence import load_zone
from duetime.errors import UsageError
from duetime.model.fire import require_tenant
from duetime.model.kept import Kept
from duetime.model.target import Target
from duetime.times import parse_time, to_datetime
from duetime.work.isolated_wire import Channel, Message
from duetime.work.payloads import decode_payload

if TYPE_CHECKING:  # Most children never need the store, and start sooner without it.
    from duetime.engine.running.own_completion import OwnCompletion
    from duetime.engine.running.user_transaction import TransactionBlock


class ChildFire:
    # A child is killed, never asked.
    cancelled = child_has_committed = has_written_completion = False
    output: str | None = None

    def __init__(self, request: Message, runner: Channel, state: Mapping[str, Any]) -> None:
        fields = request["fire"]
        self.id: str = fields["id"]
        self.at = datetime.fromisoformat(fields["at"])
        self.local = self.at.astimezone(load_zone(fields["zone"]).tzinfo)
        previous_at = fields["previous_at"]
        self.previous_at = datetime.fromisoformat(previous_at) if previous_at else None
        self.schedule: str | None = fields["schedule"]
        self.target: str | None = fields["target"]
        self.owner: str | None = fields["owner"]
        self.upstream: Mapping[str, int] = Counter(fields.get("upstream"))
        self.attempt: int = fields["attempt"]
        self.manual: bool = fields["manual"]
        self.elevated: bool = fields["elevated"]
        self.tenant: Target | None = None
        if fields["tenant"]:
            id, tz, since, data = fields["tenant"]
            self.tenant = Target(
                id, tz, since and to_datetime(parse_time(since)), decode_payload(data)
            )
        self.state = dict(state)
        self.kept: Kept | None = msgspec.convert(request["kept"], Kept | None)
        self.block: TransactionBlock | None = None
        """What `transaction` returned."""
        self._runner = runner

    def require_tenant(self, id: object) -> None:
        require_tenant(self, id)

    def transaction(self) -> "TransactionBlock":
        from duetime.engine.running.user_transaction import TransactionBlock, read_claim

        if self.block:
            raise UsageError("fire.transaction() can be used only once in an attempt")
        self.block = TransactionBlock(*read_claim(self._claim_token), stopped=lambda: None)
        return self.block

    @property
    def aio(self) -> "OwnCompletion":
        from duetime.engine.running.own_completion import OwnCompletion
        from duetime.engine.running.user_transaction import read_claim

        return OwnCompletion(self, *read_claim(self._claim_token))

    def complete(self, connection: object) -> None:
        self.aio.write(connection)

    def on_cancel(self, stop: object) -> None:
        """Nothing would ever call it."""

    def claim_token(self) -> str:
        raise UsageError("isolated work cannot start isolated work")

    @cached_property
    def _claim_token(self) -> str:
        self._runner.send({"is": "claim_token_wanted"})
        answer = self._runner.receive()
        assert answer is not None
        if "claim_token" not in answer:
            raise UsageError(answer["why"])
        return str(answer["claim_token"])
