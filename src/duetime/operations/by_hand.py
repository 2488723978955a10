"""Firing by hand: the planner's own insert, claimed in the same transaction and run in place."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from duetime.engine.attempt import Attempt, Batch
from duetime.engine.crew import LARGEST_BATCH
from duetime.engine.jobs import Jobs
from duetime.engine.member import Member, random_id
from duetime.engine.runner import require_runnable
from duetime.engine.worker import Worker
from duetime.errors import AlreadyClaimed, UsageError
from duetime.model.identity import FiringKey, Origin, extra_slot, slot_of
from duetime.model.planning import Occurrence
from duetime.model.schedule import Schedule
from duetime.operations import requests
from duetime.operations.records import Firing
from duetime.operations.site import Site
from duetime.status import Status
from duetime.store.base import CURRENT_LOAN
from duetime.store.firings import NewFiring
from duetime.store.ledger import Entry
from duetime.store.targets import TargetRow
from duetime.store.transaction import Transaction
from duetime.times import format_time

_EXAMPLES = 10
_OTHER_CHOICES = (
    "  --at T claims another instant of the cadence, missed or coming.\n"
    "  --extra makes one more firing, now."
)


@dataclass(frozen=True)
class FireRequest:
    name: str
    actor: str
    at: int | None = None
    extra: bool = False
    target: object = None
    detach: bool = False
    force: bool = False


@dataclass
class Fired:
    """How it is going, and in the end how it went."""

    targets: int = 1
    """How many there are to look at."""
    counts: Counter[Status] = field(default_factory=Counter)
    """Of those claimed. One that is detached, or awaits a retry, is pending."""
    passed_over: int = 0
    """Already claimed, forbidden by overlap, or with no such instant."""
    firings: list[Firing] = field(default_factory=list)
    """The only one or, for a fan-out, a few that did not complete."""


def fire(
    site: Site, request: FireRequest, on_progress: Callable[[Fired], None] | None = None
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
    fired = _ByHand(site, schedule, request, on_progress or (lambda _: None)).run()
    site.nudge()
    return fired


class _ByHand:
    def __init__(
        self,
        site: Site,
        schedule: Schedule,
        request: FireRequest,
        on_progress: Callable[[Fired], None],
    ) -> None:
        self._site, self._schedule, self._request = site, schedule, request
        self._on_progress = on_progress
        self._fired = Fired()
        self._examples: list[int] = []
        self._claimed = 0
        self._last_target: TargetRow | None = None
        self._is_done = False
        with site.store.transaction() as tx:
            target, group = request.target, schedule.group
            self._only = None if target is None else requests.find_target(tx, schedule, target)
            self._is_single = group is None or self._only is not None
            if group and not self._only:
                self._fired.targets = tx.targets.count(group)
                if not self._fired.targets:
                    how = requests.how_to_add_targets(group)
                    raise AlreadyClaimed(
                        f"{schedule.name} has no targets, so nothing was claimed.\n  {how}"
                    )
            self._occurrences = self._choose_instants(tx)

    def run(self) -> Fired:
        if self._request.detach:
            while not self._is_done:
                with self._site.store.transaction() as tx:
                    seqs = self._insert_next(tx, LARGEST_BATCH)
                self._fired.counts += Counter({Status.PENDING: len(seqs)})
                self._examples += seqs if self._is_single else []
                self._on_progress(self._fired)
        else:
            self._run_in_place()
        with self._site.store.read() as tx:
            if not self._claimed:
                raise AlreadyClaimed(self._why_nothing(tx))
            self._fired.firings = list(map(Firing.of, tx.history.rows(self._examples)))
        return self._fired

    def _choose_instants(self, tx: Transaction) -> dict[str, Occurrence]:
        """By zone."""
        schedule, request, rule = self._schedule, self._request, self._schedule.rule
        revision = requests.note_revision(tx, schedule)
        zones = list(map(schedule.zone_for, requests.zones_of(tx, schedule, self._only)))
        chosen = {}
        wanted = tx.now if request.at is None else request.at
        while request.extra and tx.history.count_by_state(schedule.name, extra_slot(wanted)):
            wanted += 1  # A fake clock stands still.
        for zone in zones:
            instant = wanted if request.extra else rule.before(wanted + 1, zone)
            if instant is not None and request.at in (None, instant):
                slot = extra_slot(instant) if request.extra else slot_of(rule, instant, zone)
                chosen[zone.name] = Occurrence(
                    schedule, revision, zone.name, instant, slot, Origin.BY_HAND
                )
        if chosen:
            return chosen
        if request.at is None:
            raise UsageError(f"no instant of {schedule.name} is due yet.\n{_OTHER_CHOICES}")
        near = (rule.before(request.at, zones[0]), rule.after(request.at, zones[0]))
        nearest = " and ".join(format_time(time) for time in near if time is not None)
        raise UsageError(
            f"{format_time(request.at)} is not an instant of {schedule.name} ({rule.text})."
            + (f" Nearest in {zones[0].name}: {nearest}." if nearest else "")
        )

    def _run_in_place(self) -> None:
        site = self._site
        settings = replace(site.settings, trust_clock=self._request.force)
        member = Member(site.store, site.model, settings, visitor=True)
        worker = Worker(member, on_dead_letter=site.announce)
        worker.recorder.observers.append(self._tally)
        crew, jobs, drain = worker.crew, Jobs(site.model), 0
        member.step()
        try:
            worker.keep_going(
                member, worker.recorder, worker.watchdog, worker.recaller, worker.notifier
            )
            while not worker.failure and not (self._is_done and not crew.unrecorded):
                if self._is_done or not self._claim_next(worker, jobs):
                    with crew.changed:
                        crew.changed.wait(0.02)
                self._on_progress(self._fired)
            drain = settings.drain
        finally:
            worker.finish(drain)
            if not site.runner:
                site.model.works[self._schedule.work].close()
        if worker.failure:
            raise worker.failure

    def _claim_next(self, worker: Worker, jobs: Jobs) -> bool:
        member, crew, schedule = worker.member, worker.crew, self._schedule
        size = 1 if jobs.model.works[schedule.work].executor else crew.size
        slots = size - len(crew.slots())
        if slots <= 0 or crew.unrecorded[schedule.name] > LARGEST_BATCH:
            return False
        room = slots * (crew.each_slot_takes(schedule.name) if schedule.on_crash == "rerun" else 1)
        token = random_id()
        with member.transaction() as tx:
            seqs = self._insert_next(tx, min(room, LARGEST_BATCH))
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

    def _insert_next(self, tx: Transaction, room: int) -> list[int]:
        schedule, request, name = self._schedule, self._request, self._schedule.name
        if schedule.group:
            tx.targets.lock(schedule.group, shared=True)
        if tx.schedules.lock([name]):
            self._is_done = True
            return []
        first = min(occurrence.instant for occurrence in self._occurrences.values())
        if not request.force and (warning := requests.pruned_warning(tx, name, first)):
            raise AlreadyClaimed(warning)
        if schedule.max_concurrency is not None and not request.detach:
            room = min(room, schedule.max_concurrency - tx.claims.count_running(name))
            if room <= 0:
                self._is_done = self._is_single
                return []
        looked_at, firings = self._next_firings(tx, room)
        if schedule.on_overlap != "allow" and not request.detach:
            found = tx.claims.rivals([(name, firing.hash, firing.target) for firing in firings])
            rivals = {each.target: each for each in found}
            firings = [
                f for f in firings if not (f.target in rivals and rivals[f.target].block(f.instant))
            ]
        seqs = tx.firings.insert([firing.no_later_than(tx.now) for firing in firings])
        if seqs and not self._claimed:
            last = max(occurrence.instant for occurrence in self._occurrences.values())
            detail = "one extra firing" if request.extra else "by hand"
            detail += f" for {self._only.id}" if self._only else ""
            tx.ledger.record([Entry("fired", name, detail, request.actor, first, last)])
        self._claimed += len(seqs)
        self._fired.passed_over += looked_at - len(seqs)
        return seqs

    def _next_firings(self, tx: Transaction, room: int) -> tuple[int, list[NewFiring]]:
        """How many targets were looked at, and the firings that they would have."""
        if self._is_single:
            self._is_done = True
            return 1, [NewFiring.of(each, self._only) for each in self._occurrences.values()]
        assert self._schedule.group is not None
        page = tx.targets.page(self._schedule.group, self._last_target, room)
        self._is_done, self._last_target = len(page) < room, page[-1] if page else None
        firings = []
        for target in page:
            occurrence = self._occurrences.get(self._schedule.zone_for(target.zone).name)
            if occurrence and (target.since is None or target.since <= occurrence.instant):
                firings.append(NewFiring.of(occurrence, target))
        return len(page), firings

    def _tally(self, attempts: Sequence[Attempt]) -> None:
        for attempt in attempts:
            status = Status.RUNNING if attempt.state is None else attempt.state.status
            self._fired.counts[status] += 1
            if (self._is_single or status != Status.COMPLETED) and len(self._examples) < _EXAMPLES:
                self._examples.append(attempt.claim.seq)

    def _why_nothing(self, tx: Transaction) -> str:
        name, row = self._schedule.name, tx.schedules.get(self._schedule.name)
        if row and row.paused_at is not None:
            because = f" ({row.pause_reason})" if row.pause_reason else ""
            return (
                f"{name} is paused by {row.paused_by}{because}, so nothing was claimed."
                f"\n  To resume it: duetime schedules resume {name}"
            )
        if row and not row.enabled:
            return f"{name} is deployed with `enabled false`, so nothing was claimed"
        if not self._is_single:
            counts: Counter[Status] = Counter()
            for slot in {occurrence.slot for occurrence in self._occurrences.values()}:
                for state, count in tx.history.count_by_state(name, slot).items():
                    counts[state.status] += count
            how = ", ".join(f"{count:,} {status}" for status, count in counts.items())
            return (
                f"each target of {name} already has that firing, or is kept from it by overlap or"
                f" by `since`{f' ({how})' if how else ''}. Nothing ran.\n{_OTHER_CHOICES}"
            )
        (occurrence,) = self._occurrences.values()
        key = FiringKey(name, occurrence.slot, self._only.id if self._only else "")
        if taken := tx.history.find(key):
            retry = f"\n  duetime firings retry {key} runs it again." if taken.error else ""
            return (
                f"{name} at {format_time(taken.instant)} is already claimed, and is"
                f" {taken.state.status} ({key}). Nothing ran.\n{_OTHER_CHOICES}{retry}"
            )
        return (
            f"another firing of {name} is unfinished, and on_overlap or max_concurrency forbids"
            " a second, so nothing was claimed.\n  --detach queues it for a runner."
        )
