"""Running the firings in this process, under a lease like a runner's."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from duetime.engine.executor import Worker
from duetime.engine.heartbeat import Member, random_id
from duetime.engine.running.attempt import Attempt, Batch
from duetime.engine.running.handlers import Jobs
from duetime.engine.running.pool import LARGEST_BATCH
from duetime.operations.actions.by_hand.inserter import Inserter
from duetime.operations.actions.by_hand.request import Fired
from duetime.operations.context import AppContext
from duetime.status import Status

_EXAMPLES = 10


class InPlace:
    def __init__(self, context: AppContext, inserter: Inserter) -> None:
        self._context, self._inserter = context, inserter
        self._examples: list[int] = []

    def run(self, on_progress: Callable[[Fired], None]) -> list[int]:
        """Returns the rows to show: the only one, or a few that did not complete."""
        context, inserter = self._context, self._inserter
        settings = replace(context.settings, trust_clock=inserter.request.force)
        member = Member(context.store, context.model, settings, ad_hoc=True)
        worker = Worker(member, on_dead_letter=context.announce)
        worker.recorder.observers.append(self._tally)
        crew, jobs, drain = worker.crew, Jobs(context.model), 0
        member.step()
        try:
            worker.keep_going(
                member, worker.recorder, worker.watchdog, worker.recaller, worker.notifier
            )
            while not worker.failure and not (inserter.is_done and not crew.unrecorded):
                if inserter.is_done or not self._claim_next(worker, jobs):
                    with crew.changed:
                        crew.changed.wait(0.02)
                on_progress(inserter.fired)
            drain = settings.drain  # Not reached on an interrupt, which waits for nothing.
        finally:
            worker.finish(drain)
            if not context.runner:
                context.model.works[inserter.schedule.work].close()
        if worker.failure:
            raise worker.failure
        return self._examples

    def _claim_next(self, worker: Worker, jobs: Jobs) -> bool:
        member, crew, schedule = worker.member, worker.crew, self._inserter.schedule
        size = 1 if jobs.model.works[schedule.work].executor else crew.size
        slots = size - len(crew.slots())
        if slots <= 0 or crew.unrecorded[schedule.name] > LARGEST_BATCH:
            return False
        room = slots * (crew.each_slot_takes(schedule.name) if schedule.on_crash == "rerun" else 1)
        token = random_id()
        with member.transaction() as tx:
            seqs = self._inserter.insert_next(tx, min(room, LARGEST_BATCH))
            if not seqs:
                return False
            claims = tx.claims.by_seq(seqs)
            tx.claims.start(seqs, member.id, token)
            batch = Batch(
                member, jobs.get(tx, schedule.name, claims[0].revision), claims, token, tx.now
            )
        batch.slots = min(slots, batch.size)
        crew.start(batch)
        return True

    def _tally(self, attempts: Sequence[Attempt]) -> None:
        for attempt in attempts:
            status = Status.RUNNING if attempt.state is None else attempt.state.status
            self._inserter.fired.counts[status] += 1
            is_notable = self._inserter.is_single or status != Status.COMPLETED
            if is_notable and len(self._examples) < _EXAMPLES:
                self._examples.append(attempt.claim.seq)
