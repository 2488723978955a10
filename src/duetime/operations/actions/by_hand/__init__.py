"""Internal: firing by hand. The planner's own insert, claimed at once and run in place."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from duetime.engine.runner import require_runnable
from duetime.engine.running.allocation import LARGEST_BATCH
from duetime.errors import Advice, AlreadyClaimed, UsageError
from duetime.model.identity import extra_key
from duetime.model.schedule import Schedule
from duetime.operations.actions import requests
from duetime.operations.actions.by_hand import refusals
from duetime.operations.actions.by_hand.in_place import InPlace
from duetime.operations.actions.by_hand.inserter import Inserter
from duetime.operations.actions.by_hand.request import Fired, FireRequest
from duetime.operations.actions.confirmation import Confirmation
from duetime.operations.context import AppContext
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.store.store import USER_TRANSACTION
from duetime.store.transaction import Transaction

__all__ = ["FireRequest", "Fired", "fire"]


def fire(
    context: AppContext,
    request: FireRequest,
    on_progress: Callable[[Fired], None] = lambda _: None,
    confirmation: Confirmation | None = None,
) -> Fired:
    """Raises AlreadyClaimed if it claims nothing."""
    schedule = context.model.schedule(request.name)
    if request.extra and request.at is not None:
        raise UsageError(
            Advice(
                "choose one of at= and extra=True",
                cli="choose one of --at and --extra",
                page="choose an instant, or one more firing, but not both",
            )
        )
    if not request.detach:
        if USER_TRANSACTION.get():
            raise UsageError("inside fire.transaction(), app.fire needs detach=True")
        if context.store.is_joining():
            raise UsageError("inside atomic(), app.fire needs detach=True")
        require_runnable([context.model.works[schedule.work]])
    if not schedule.enabled:
        raise AlreadyClaimed(f"{schedule.name} has `enabled false`, so nothing was claimed")
    fired, confirmation = Fired(), confirmation or Confirmation()
    with nullcontext() if request.detach else context.environment() as environment:
        requests.refresh_tenants(context, schedule, request.target)
        with confirmation.step(context.store) as (tx, progress):
            if progress.mark is None:  # Every sending of a confirmation means the same instant.
                asked_at = confirmation.id.drawn_at if confirmation.id else tx.now
                progress.mark = _unused(tx, schedule, asked_at) if request.extra else asked_at
            inserter = Inserter(tx, schedule, request, fired, now=progress.mark)
        examples = InPlace(context, inserter, environment).run(on_progress) if environment else []
        if not inserter.is_done:  # It is detached, or a limit would keep the caller for long.
            inserter.request = replace(request, detach=True)
            examples += _queue(context, inserter, confirmation, on_progress)
    with context.store.read() as tx:
        if not inserter.inserted:
            raise refusals.nothing_claimed(
                tx, inserter.schedule, inserter.occurrences, inserter.only
            )
        fired.firings = list(map(Firing.of, tx.history.rows(examples)))
    context.nudge()
    return fired


def _unused(tx: Transaction, schedule: Schedule, instant: int) -> int:
    """For an extra firing. A fake clock stands still, so an earlier one may have this instant."""
    name = requests.as_stored(tx, schedule).name
    while tx.history.count_by_state(name, extra_key(instant)):
        instant += 1
    return instant


def _queue(
    context: AppContext,
    inserter: Inserter,
    confirmation: Confirmation,
    on_progress: Callable[[Fired], None],
) -> list[int]:
    """Leave the firings for a runner. Returns the row to show, unless it is a fan-out."""
    seqs: list[int] = []
    while not inserter.is_done:
        with confirmation.step(context.store) as (tx, progress):
            # Another sending of the confirmation may have inserted some, and entered the ledger.
            inserter.inserted = max(inserter.inserted, progress.queued)
            seqs = inserter.insert_next(tx, LARGEST_BATCH)
            progress.queued += len(seqs)
            progress.is_done = inserter.is_done and progress.queued > 0
        inserter.fired.counts += Counter({Status.PENDING: len(seqs)})
        on_progress(inserter.fired)
    return seqs if inserter.is_single else []
