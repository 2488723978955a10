"""The calls of `App` by which an operator acts. Each imports what it needs when first made."""

from collections import Counter
from datetime import datetime
from typing import TYPE_CHECKING

from duetime.app.inspecting import Inspecting, optional_time
from duetime.operations.context import local_actor
from duetime.operations.names import ScheduleOrFunction
from duetime.status import Status
from duetime.times import Time, parse_time, to_datetime

if TYPE_CHECKING:
    from duetime.operations.records import Firing


class Operating(Inspecting):
    def fire(
        self,
        name: ScheduleOrFunction,
        *,
        at: Time | None = None,
        extra: bool = False,
        target: object = None,
        detach: bool = False,
        force: bool = False,
    ) -> Counter[Status]:
        """Claim an instant, by default the latest due, and run it here. Returns counts by status.

        Raises AlreadyClaimed if it claimed nothing.
        """
        from duetime.operations.actions.by_hand import FireRequest, fire

        request = FireRequest(
            self._name(name), local_actor(), optional_time(at), extra, target, detach, force
        )
        return fire(self._context, request).counts

    def pause(self, name: ScheduleOrFunction, *, reason: str | None = None) -> bool:
        """Stop planning and claiming; running work finishes. False if it was paused already."""
        from duetime.operations.actions.control import pause

        return pause(self._context, self._name(name), local_actor(), reason)

    def resume(self, name: ScheduleOrFunction, *, catch_up: bool | None = None) -> bool:
        """Drop the paused instants, or replay them with `catch_up`. False if it was not paused."""
        from duetime.operations.actions.control import resume

        return resume(self._context, self._name(name), local_actor(), catch_up) is not None

    def backfill(
        self,
        name: ScheduleOrFunction,
        start: Time,
        end: Time,
        *,
        target: object = None,
        force: bool = False,
    ) -> int:
        """Queue the instants from `start` to `end` that have no firing. Returns how many."""
        from duetime.operations.actions.backfill import backfill

        name, span = self._name(name), (parse_time(start), parse_time(end))
        return backfill(
            self._context, name, *span, local_actor(), target=target, force=force
        ).queued

    def retire(self, name: ScheduleOrFunction) -> int:
        """End a schedule that no runner declares. Returns how many firings that cancelled."""
        from duetime.operations.actions.control import retire

        return retire(self._context, self._name(name), local_actor())

    def rewind(self, name: ScheduleOrFunction) -> datetime | None:
        """Reopen the instants that a wrong clock passed over: those after the time returned."""
        from duetime.operations.actions.control import rewind

        through = rewind(self._context, self._name(name), local_actor())
        return None if through is None else to_datetime(through)

    def retry(self, id: str) -> "Firing":
        """Give a dead or failed firing a fresh set of attempts."""
        from duetime.operations.actions.firings import retry

        return retry(self._context, id, local_actor())

    def retry_dead(self, schedule: ScheduleOrFunction, *, target: object = None) -> int:
        """Retry all the dead letters of a schedule, or of a use case. Returns how many."""
        from duetime.operations.actions.firings import retry_dead

        return retry_dead(self._context, self._queue(schedule), local_actor(), target=target)

    def cancel_firing(self, id: str) -> "Firing":
        """Cancel a pending firing or a dead letter, or ask a running one to stop."""
        from duetime.operations.actions.firings import cancel

        return cancel(self._context, id, local_actor())

    def migrate(self) -> bool:
        """Create duetime's tables, or bring them up to date. False if they were already."""
        before, after = self._context.store.migrate()
        return before != after
