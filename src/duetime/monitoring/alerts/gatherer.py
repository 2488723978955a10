"""Folding incidents into alerts, and ending an alert once its work has recovered."""

from collections.abc import Sequence

from duetime.durations import DAY, HOUR, MINUTE, SECOND
from duetime.engine.context import RunnerContext
from duetime.engine.running.attempt import Attempt
from duetime.engine.service import AGAIN, Service
from duetime.model.identity import is_timer_queue
from duetime.status import Status
from duetime.store.reports.health import HealthQueries
from duetime.store.reports.occurrences import OccurrenceQueries
from duetime.store.states import State
from duetime.store.tables.alerts import NO_QUEUE, AlertRow, Trouble
from duetime.store.transaction import Transaction

_INCIDENTS_AT_ONCE = 1_000
_RELAPSE_WITHIN = HOUR
_KEPT_ONCE_ENDED, _KEPT_IN_SILENCE = 7 * DAY, 100 * DAY
_NEWEST_READ, _OCCURRENCES_READ, _LISTED_READ = 20, 2_000, 10_000
_REST_PER_STEP = 20


class Gatherer(Service):
    poll = SECOND

    def __init__(self, context: RunnerContext, labels: dict[str, str]) -> None:
        """`labels` are those of this runner's channels, by id."""
        super().__init__()
        self._context, self._labels = context, labels
        self._declared_at = self._judge_at = 0
        self._timer_completed_at: dict[str, int] = {}

    def declare(self, tx: Transaction) -> None:
        tx.channels.declare(self._labels)
        self._declared_at = tx.now

    def note_recorded(self, attempts: Sequence[Attempt]) -> None:
        """No index finds a use case's completed timers."""
        for batch in {each.batch for each in attempts if each.recorded_as is State.COMPLETED}:
            if is_timer_queue(batch.queue):
                self._timer_completed_at[batch.queue] = batch.claimed_at

    def step(self) -> int | None:
        context = self._context
        if context.started_at is None:
            return None
        with context.read() as tx:
            has_incidents, now = tx.alerts.has_incidents(), tx.now
        if has_incidents:
            with context.transaction() as tx:
                if self._gather(tx) == _INCIDENTS_AT_ONCE:
                    return AGAIN
        if abs(now - self._declared_at) > DAY:
            with context.transaction() as tx:
                self.declare(tx)
        if (began := context.monotonic()) < self._judge_at:
            return None
        wait = self._end_recovered()
        # Thousands of open alerts take a while to judge.
        self._judge_at = began + (context.monotonic() - began) * _REST_PER_STEP
        return wait

    def _gather(self, tx: Transaction) -> int:
        tx.renames.lock(shared=True)
        tx.alerts.lock()
        incidents, changed = tx.alerts.take_incidents(_INCIDENTS_AT_ONCE), {}
        open_last = sorted(tx.alerts.all(), key=lambda alert: alert.ended_at is None)
        latest = {(alert.queue, alert.kind): alert for alert in open_last}
        for each in incidents:
            alert, at = latest.get((each.queue, each.kind)), each.happened_at
            if not alert or alert.ended_at is not None:
                relapses = alert.relapses + 1 if alert and _is_relapse(alert, at) else 0
                id = self._context.random_id()
                alert = AlertRow(id, each.queue, each.kind, 0, at, at, None, relapses, "")
            alert.total, alert.last_at = alert.total + each.total, max(at, alert.last_at)
            alert.stored_example = each.example
            changed[alert.id] = latest[each.queue, each.kind] = alert
        tx.alerts.save(changed.values())
        return len(incidents)

    def _end_recovered(self) -> int | None:
        """Returns how long until one that has recovered will have been calm for long enough."""
        with self._context.read() as tx:
            alerts, now = tx.alerts.all(), tx.now
            recovered = self._recovered(tx, [each for each in alerts if each.ended_at is None])
        waits = {each.id: each.last_at + _calm_needed(each) - now for each in recovered}
        calm = {each.id: each.total for each in recovered if waits[each.id] <= 0}
        old = [each.id for each in alerts if _is_old(each, now)]
        if calm or old:
            with self._context.transaction() as tx:
                tx.renames.lock(shared=True)
                tx.alerts.lock()
                if not tx.alerts.has_incidents():
                    ended = [
                        a for a in tx.alerts.all() if calm.get(a.id) == a.total and not a.ended_at
                    ]
                    for alert in ended:
                        alert.ended_at = tx.now
                    tx.alerts.save(ended)
                tx.alerts.forget(old)
        return min((wait for wait in waits.values() if wait > 0), default=None)

    def _recovered(self, tx: Transaction, alerts: list[AlertRow]) -> list[AlertRow]:
        if not (alerts := [each for each in alerts if each.kind is not Trouble.OUTPUT]):
            return []
        rows = tx.schedules.named({each.queue for each in alerts})
        in_force = {name: row.in_force for name, row in rows.items() if row.in_force}
        fan_outs = {name for name, schedule in in_force.items() if schedule.fans_out}
        health = HealthQueries(tx.session)
        successes = health.last_successes(list(rows.keys() - fan_outs), _NEWEST_READ)
        successes |= self._timer_completed_at.copy()

        def has_recovered(alert: AlertRow) -> bool:
            if alert.queue in fan_outs:
                return _has_a_clean_occurrence(tx, alert)
            if alert.queue in in_force and alert.example.target:  # A recurrence.
                return _is_later(tx.alerts.last_success_of_target(alert), alert)
            return alert.queue == NO_QUEUE or _is_later(successes.get(alert.queue), alert)

        well = {alert.id for alert in alerts if has_recovered(alert)}
        # Work that is failing has not recovered, even from a crash or a drop.
        failing = {a.queue for a in alerts if a.kind is Trouble.FAILED and a.id not in well}
        return [alert for alert in alerts if alert.id in well and alert.queue not in failing]


def _is_later(success: int | None, alert: AlertRow) -> bool:
    """A rerun or a catch-up may follow at once, but a success beside a failure proves nothing."""
    if success is None:
        return False
    return success > alert.last_at or (
        success == alert.last_at and alert.kind is not Trouble.FAILED
    )


def _has_a_clean_occurrence(tx: Transaction, alert: AlertRow) -> bool:
    """One tenant's success says nothing of another's, so a whole occurrence must go well.

    Under `tz target`, a day's worth of later ones are under way. None may have a failure.
    """
    keys = tx.alerts.keys_from_last_ended(alert.queue, _OCCURRENCES_READ)
    found = OccurrenceQueries(tx.session).counts(alert.queue, keys, _LISTED_READ)
    if not keys or keys[0] not in found:
        return False
    if any(each.counts[Status.DEAD] or each.counts[Status.FAILED] for each in found.values()):
        return False
    (record, counts), example = found[keys[0]], alert.example
    if counts[Status.PENDING] or counts[Status.RUNNING] or not counts[Status.COMPLETED]:
        return False
    if example.firing and keys[0] <= example.occurrence_key:
        return keys[0] == example.occurrence_key  # It was run again.
    return (record.ended_at or 0) >= alert.last_at


def _is_relapse(ended: AlertRow, at: int) -> bool:
    return at - (ended.ended_at or 0) < _RELAPSE_WITHIN + _calm_needed(ended)


def _calm_needed(alert: AlertRow) -> int:
    """Work that fails on and off must stay well for longer each time, or each turn is a message."""
    if alert.queue == NO_QUEUE:
        return HOUR
    return min(5 * MINUTE * 4 ** min(alert.relapses - 1, 4), DAY) if alert.relapses else 0


def _is_old(alert: AlertRow, now: int) -> bool:
    if alert.ended_at is None:
        return now - alert.last_at > _KEPT_IN_SILENCE
    return now - alert.ended_at > _KEPT_ONCE_ENDED
