"""Prometheus metrics, labelled by schedule and never by target."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby

import prometheus_client as prometheus
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from duetime.durations import SECOND
from duetime.engine.runner import Runner
from duetime.engine.running.attempt import Attempt
from duetime.errors import StoreError
from duetime.model.verdicts import Snooze
from duetime.monitoring.health import Health
from duetime.operations.readiness.survey import Survey
from duetime.store.states import State

_MOST_COUNTED = 10_000
_BUCKETS = (0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0)
_RECENT_FIRINGS = 50
_BY_SCHEDULE = ["schedule"]


class Metrics(Collector):
    def __init__(self, runner: Runner, health: Health) -> None:
        self._runner, self._health = runner, health
        self._attempts = prometheus.Counter(
            "duetime_attempts",
            "Attempts, by how they ended.",
            ["schedule", "outcome"],
            registry=None,
        )
        self._lateness = _histogram("lateness_seconds", "From due until the first attempt.")
        self._duration = _histogram("duration_seconds", "How long attempts took.")
        self._successes: dict[str, float] = {}
        self._earlier_successes: dict[str, float] | None = None
        self._registry = prometheus.CollectorRegistry()
        self._registry.register(self)

    def observe(self, attempts: Sequence[Attempt]) -> None:
        counted = (a for a in attempts if not _was_handed_back(a))
        for (queue, outcome), alike in groupby(counted, lambda a: (a.batch.queue, _outcome(a))):
            count = self._attempts.labels(queue, outcome)
            duration, lateness = self._duration.labels(queue), self._lateness.labels(queue)
            for attempt in alike:
                count.inc()
                duration.observe(attempt.duration)
                # A later attempt is late by design, and so is an instant that someone asked for.
                if attempt.claim.state == State.NEW and not attempt.manual:
                    lateness.observe(attempt.lateness)
            if outcome == "completed":
                self._successes[queue] = self._runner.context.clock.time()

    def text(self) -> bytes:
        return prometheus.generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        is_healthy = not self._health.problems()
        yield GaugeMetricFamily("duetime_healthy", "1 while it makes progress.", int(is_healthy))
        yield from self._of_attempts()
        running = Counter(worker.batch.queue for worker in self._runner.pool.workers())
        yield _gauge("running", "Slots that are taken in this runner.", running)
        if self._runner.context.started_at is not None and not self._runner.outage.error:
            with suppress(StoreError):
                yield from self._of_the_store()
        successes = (self._earlier_successes or {}) | self._successes.copy()
        yield _gauge("last_success_timestamp_seconds", "When a firing last completed.", successes)

    def _of_attempts(self) -> Iterator[Metric]:
        # Zeros from the start, or Prometheus would not see the first failure as an increase.
        [seen] = self._attempts.collect()
        queues = {sample.labels["schedule"] for sample in seen.samples}
        for queue in queues | self._runner.context.model.schedules.keys():
            self._attempts.labels(queue, "completed")
            self._attempts.labels(queue, "failed")
        for metric in (self._attempts, self._lateness, self._duration):
            [family] = metric.collect()
            # The client's own switch for these series would also change the application's metrics.
            kept = (sample for sample in family.samples if not sample.name.endswith("_created"))
            family.samples = sorted(kept, key=lambda sample: sample.labels["schedule"])
            yield family

    def _of_the_store(self) -> list[Metric]:
        names = list(self._runner.context.model.schedules)
        with self._runner.context.read() as tx:
            survey = Survey(tx)
            now, health = survey.now, survey.health
            ages = {
                queue: (now - at) / SECOND for queue, at in survey.ready_at.items() if at <= now
            }
            waiting = Counter(health.backlogs(list(ages), _MOST_COUNTED))
            waiting.update(health.parked(_MOST_COUNTED))
            dead = health.dead_letters(_MOST_COUNTED)
            if self._earlier_successes is None:
                found = health.last_successes(names, _RECENT_FIRINGS)
                self._earlier_successes = {name: at / SECOND for name, at in found.items()}
        zeros = dict.fromkeys(names, 0)
        return [
            _gauge("backlog", "Firings that are due and not started.", zeros | waiting),
            _gauge("backlog_age_seconds", "How long the oldest has been ready.", ages),
            _gauge("dead_letters", "Firings that await a retry or a cancel by hand.", zeros | dead),
        ]


def _was_handed_back(attempt: Attempt) -> bool:
    result = attempt.result
    return bool(result and not (result.outcome or attempt.verdict) and result.state < State.RUNNING)


def _outcome(attempt: Attempt) -> str:
    if attempt.recorded_as is State.COMPLETED:
        return "completed"
    result = attempt.result
    if attempt.recorded_as is None or result is None:
        return "lost"
    if isinstance(attempt.verdict, Snooze):
        return "snoozed"
    return (result.outcome or result.state.status.value).replace(" ", "_")


def _histogram(name: str, text: str) -> prometheus.Histogram:
    name = f"duetime_{name}"
    return prometheus.Histogram(name, text, _BY_SCHEDULE, registry=None, buckets=_BUCKETS)


def _gauge(name: str, text: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"duetime_{name}", text, labels=_BY_SCHEDULE)
    for queue, value in sorted(values.items()):
        family.add_metric([queue], value)
    return family
