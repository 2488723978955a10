"""Internal: firing by hand. The planner's own insert, claimed at once and run in place."""

from collections import Counter
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace

from duetime.engine.runner import require_runnable
from duetime.engine.running.allocation import LARGEST_BATCH
from duetime.errors import Advice, AlreadyClaimed, UsageError
from duetime.operations.actions import requests
from duetime.operations.actions.by_hand import refusals
from duetime.operations.actions.by_hand.in_place import InPlace
from duetime.operations.actions.by_hand.inserter import Inserter
from duetime.operations.actions.by_hand.request import Fired, FireRequest
from duetime.operations.context import AppContext
from duetime.operations.records import Firing
from duetime.status import Status
from duetime.store.store import USER_TRANSACTION

__all__ = ["FireRequest", "Fired", "fire"]


def fire(
    context: AppContext, request: FireRequest, on_progress: Callable[[Fired], None] = lambda _: None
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
    fired = Fired()
    with nullcontext() if request.detach else context.environment() as environment:
        requests.refresh_tenants(context, schedule, request.target)
        with context.store.transaction() as tx:
            inserter = Inserter(tx, schedule, request, fired)
        examples = InPlace(context, inserter, environment).run(on_progress) if environment else []
        if not inserter.is_done:  # It is detached, or a limit would keep the caller for long.
            inserter.request = replace(request, detach=True)
            examples += _queue(context, inserter, on_progress)
    with context.store.read() as tx:
        if not inserter.inserted:
            raise refusals.nothing_claimed(
                tx, inserter.schedule, inserter.occurrences, inserter.only
            )
        fired.firings = list(map(Firing.of, tx.history.rows(examples)))
    context.nudge()
    return fired


def _queue(
    context: AppContext, inserter: Inserter, on_progress: Callable[[Fired], None]
) -> list[int]:
    """Leave the firings for a runner. Returns the row to show, unless it is a fan-out."""
    seqs: list[int] = []
    while not inserter.is_done:
        with context.store.transaction() as tx:
            seqs = inserter.insert_next(tx, LARGEST_BATCH)
        inserter.fired.counts += Counter({Status.PENDING: len(seqs)})
        on_progress(inserter.fired)
    return seqs if inserter.is_single else []
