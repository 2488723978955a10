"""What work knows about the firing that it is running."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from contextvars import ContextVar
from datetime import datetime
from typing import Any, Protocol

from duetime.model.kept import Kept
from duetime.model.target import TENANTS, Target, target_id


class FireTransaction(AbstractContextManager[Any], AbstractAsyncContextManager[Any], Protocol):
    """Yields the driver's connection, to `with` or to `async with`."""


class AsyncFire(Protocol):
    async def complete(self, connection: object) -> None:
        """As `Fire.complete`, for an async session or connection."""


class Fire(Protocol):
    """Work receives this through a parameter named `fire`."""

    @property
    def id(self) -> str:
        """The same for every attempt, so it serves as an idempotency key."""

    @property
    def at(self) -> datetime:
        """The instant, in UTC. Stagger and retries never change it."""

    @property
    def local(self) -> datetime:
        """`at` in the schedule's zone, or the target's."""

    @property
    def previous_at(self) -> datetime | None:
        """The cadence's instant before this one, whether or not it ran."""

    @property
    def schedule(self) -> str | None:
        """The schedule's name. None for a timer."""

    @property
    def target(self) -> str | None:
        """The id of the tenant or object, a recurrence's key, or a timer's target."""

    @property
    def owner(self) -> str | None:
        """The recurrence's owner, as it was at the instant."""

    @property
    def tenant(self) -> Target | None:
        """The tenant with its zone and data, as they were when the firing was planned."""

    @property
    def upstream(self) -> Mapping[str, int]:
        """Under `after`, the firings that this one follows, counted by status. 0 if absent."""

    @property
    def attempt(self) -> int:
        """Counts from 1."""

    @property
    def manual(self) -> bool:
        """Whether someone fired or backfilled it by hand."""

    @property
    def elevated(self) -> bool:
        """Whether it runs with `run_as_sudo`."""

    @property
    def cancelled(self) -> bool:
        """Whether the work should stop: it timed out, was cancelled, or the runner is leaving."""

    @property
    def state(self) -> dict[str, Any]:
        """What the lifespans yielded. The dict is this attempt's own, so a hook may add to it."""

    @property
    def aio(self) -> AsyncFire:
        """The calls that touch the database, as coroutines."""

    def complete(self, connection: object) -> None:
        """Write this firing's completion in the caller's transaction, to commit with its writes.

        Raises if the claim is lost, and the caller must then roll back.
        """

    def require_tenant(self, id: object) -> None:
        """Raise PermissionError unless this firing is elevated or is that tenant's own."""

    def transaction(self) -> FireTransaction:
        """A block whose writes commit together with this firing's completion, or not at all."""


CURRENT_FIRE: ContextVar[Fire | None] = ContextVar("duetime.fire", default=None)
"""Set for the length of an attempt, and in the tasks that it starts."""


class LiveFire(Fire, Protocol):
    """A Fire as the kinds of work see it."""

    output: str | None
    """Set by work that has something to show for the attempt, such as a command's output."""
    kept: Kept | None
    """None unless its result or its logs are to be kept."""
    child_has_committed: bool
    """Set by isolated work, when `fire.transaction()` has committed in the other process."""
    has_written_completion: bool
    """Set by `complete`. Whether that was then committed, only the database can say."""

    def on_cancel(self, stop: Callable[[], object] | None) -> None:
        """Have `stop` called, from any thread, once `cancelled` is true. None withdraws it."""

    def claim_token(self) -> str:
        """What another process needs to open this firing's transaction. It may hold a password."""


def require_tenant(fire: Fire, id: object) -> None:
    """A timer's target, and a recurrence's owner, name their tenant as "tenant:ID"."""
    wanted = target_id(id, "a tenant's id")
    if fire.schedule is None:
        is_own = fire.target == f"{TENANTS}:{wanted}"
    elif fire.tenant is None:
        is_own = fire.owner == f"{TENANTS}:{wanted}"
    else:
        is_own = fire.target == wanted
    if not is_own and not fire.elevated:
        raise PermissionError(
            f"{fire.id} may not act for tenant {wanted!r}."
            " To cross tenants, declare run_as_sudo on the schedule and on its use case."
        )
