"""Internal: firing by hand. The planner's own insert, claimed at once and run in place."""

from collections import Counter
from collections.abc import Callable

from duetime.engine.crew import LARGEST_BATCH
from duetime.engine.runner import require_runnable
from duetime.errors import AlreadyClaimed, UsageError
from duetime.operations import requests
from duetime.operations.by_hand import refusals
from duetime.operations.by_hand.in_place import InPlace
from duetime.operations.by_hand.inserter import Inserter
from duetime.operations.by_hand.request import Fired, FireRequest
from duetime.operations.records import Firing
from duetime.operations.site import Site
from duetime.status import Status
from duetime.store.base import CURRENT_LOAN

__all__ = ["FireRequest", "Fired", "fire"]


def fire(
    site: Site, request: FireRequest, on_progress: Callable[[Fired], None] = lambda _: None
) -> Fired:
    """Raises AlreadyClaimed if it claims nothing."""
    schedule = site.model.schedule(request.name)
    if request.extra and request.at is not None:
        raise UsageError("choose one of --at and --extra")
    if not request.detach:
        if CURRENT_LOAN.get():
            raise UsageError("inside fire.transaction(), app.fire needs detach=True")
        require_runnable([site.model.works[schedule.work]])
    if not schedule.enabled:
        raise AlreadyClaimed(f"{schedule.name} has `enabled false`, so nothing was claimed")
    requests.refresh_tenants(site, schedule)
    fired = Fired()
    with site.store.transaction() as tx:
        inserter = Inserter(tx, schedule, request, fired)
    if request.detach:
        examples = _queue(site, inserter, on_progress)
    else:
        examples = InPlace(site, inserter).run(on_progress)
    with site.store.read() as tx:
        if not inserter.inserted:
            raise refusals.nothing_claimed(tx, schedule, inserter.occurrences, inserter.only)
        fired.firings = list(map(Firing.of, tx.history.rows(examples)))
    site.nudge()
    return fired


def _queue(site: Site, inserter: Inserter, on_progress: Callable[[Fired], None]) -> list[int]:
    """Leave the firings for a runner. Returns the row to show, unless it is a fan-out."""
    seqs: list[int] = []
    while not inserter.is_done:
        with site.store.transaction() as tx:
            seqs = inserter.insert_next(tx, LARGEST_BATCH)
        inserter.fired.counts += Counter({Status.PENDING: len(seqs)})
        on_progress(inserter.fired)
    return seqs if inserter.is_single else []
