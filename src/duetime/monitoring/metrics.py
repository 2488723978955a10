"""Prometheus metrics, labelled by schedule and never by target.

The client's own histograms take a lock for each observation. The recorder reports tens of
thousands of attempts a second from one thread, so plain lists keep the tallies instead.
"""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from duetime.durations import SECOND
from duetime.engine.runner import Runner
from duetime.engine.running.attempt import Attempt
from duetime.errors import StoreError
from duetime.monitoring.health import Health
from duetime.operations.readiness.survey import Survey
from duetime.store.states import State
from duetime.store.tables.results import AttemptResult

_MOST_COUNTED = 10_000
_BOUNDS = (0.01, 0.05, 0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, 3600.0, inf)
_BOUND_LABELS = (*map(str, _BOUNDS[:-1]), "+Inf")
_RECENT_FIRINGS = 50
_BY_SCHEDULE = ["schedule"]


class _Histogram:
    def __init__(self) -> None:
        self.buckets = [0] * len(_BOUNDS)
        """How many values were at most each bound."""
        self.total = 0.0

    def add(self, values: list[float]) -> None:
        values.sort()
        counts = zip(self.buckets, _BOUNDS, strict=True)
        self.buckets = [count + bisect_right(values, bound) for count, bound in counts]
        self.total += sum(values)


class _Tally:
    """One queue's."""

    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.lateness, self.duration = _Histogram(), _Histogram()


class Metrics(Collector):
    def __init__(self, runner: Runner, health: Health) -> None:
        self._runner, self._health = runner, health
        self._tallies: dict[str, _Tally] = defaultdict(_Tally)
        self._successes: dict[str, float] = {}
        self._earlier_successes: dict[str, float] | None = None
        self._registry = CollectorRegistry()
        self._registry.register(self)

    def observe(self, attempts: Sequence[Attempt]) -> None:
        by_queue = defaultdict(list)
        for attempt in attempts:
            if attempt.ending is None or not _was_handed_back(attempt.ending):
                by_queue[attempt.batch.queue].append(attempt)
        for queue, made in by_queue.items():
            tally, completed = self._tallies[queue], State.COMPLETED
            others = [_outcome(attempt) for attempt in made if attempt.state is not completed]
            tally.outcomes.update(others)
            tally.duration.add([attempt.duration for attempt in made])
            # A retry is late by design, and so is an instant that someone asked for afterwards.
            tally.lateness.add([a.lateness for a in made if not a.claim.attempts and not a.manual])
            if successes := len(made) - len(others):
                tally.outcomes["completed"] += successes
                self._successes[queue] = self._runner.member.clock.time()

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        is_healthy = not self._health.problems()
        yield GaugeMetricFamily("duetime_healthy", "1 while it makes progress.", int(is_healthy))
        yield from self._of_attempts(self._tallies.copy())
        running = Counter(slot.batch.queue for slot in self._runner.crew.slots())
        yield _gauge("running", "Slots that are taken in this runner.", running)
        if self._runner.member.started_at is not None and not self._runner.outage.error:
            with suppress(StoreError):
                yield from self._of_the_store()
        successes = (self._earlier_successes or {}) | self._successes.copy()
        yield _gauge("last_success_timestamp_seconds", "When a firing last completed.", successes)

    def _of_attempts(self, tallies: dict[str, _Tally]) -> Iterator[Metric]:
        attempts = CounterMetricFamily(
            "duetime_attempts", "Attempts, by how they ended.", labels=["schedule", "outcome"]
        )
        lateness = HistogramMetricFamily(
            "duetime_lateness_seconds", "From due until the first attempt.", labels=_BY_SCHEDULE
        )
        duration = HistogramMetricFamily(
            "duetime_duration_seconds", "How long attempts took.", labels=_BY_SCHEDULE
        )
        # Zeros from the start, or Prometheus would not see the first failure as an increase.
        for queue in sorted(tallies.keys() | self._runner.member.model.schedules.keys()):
            outcomes = dict(tallies[queue].outcomes) if queue in tallies else {}
            for outcome, count in ({"completed": 0, "failed": 0} | outcomes).items():
                attempts.add_metric([queue, outcome], count)
        for queue, tally in sorted(tallies.items()):
            for family, histogram in ((lateness, tally.lateness), (duration, tally.duration)):
                buckets = zip(_BOUND_LABELS, histogram.buckets, strict=True)
                family.add_metric([queue], list(buckets), histogram.total)
        yield from (attempts, lateness, duration)

    def _of_the_store(self) -> list[Metric]:
        names = list(self._runner.member.model.schedules)
        with self._runner.member.store.read() as tx:
            survey = Survey(tx)
            now, health = survey.now, survey.health
            ages = {
                queue: (now - at) / SECOND for queue, at in survey.ready_at.items() if at <= now
            }
            waiting = Counter(health.backlogs(list(ages), _MOST_COUNTED))
            waiting.update(health.queues(_MOST_COUNTED))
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


def _was_handed_back(ending: AttemptResult) -> bool:
    return ending.outcome is None and ending.state < State.RUNNING


def _outcome(attempt: Attempt) -> str:
    ending = attempt.ending
    if attempt.state is None or ending is None:
        return "lost"
    return (ending.outcome or ending.state.status.value).replace(" ", "_")


def _gauge(name: str, text: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"duetime_{name}", text, labels=_BY_SCHEDULE)
    for queue, value in sorted(values.items()):
        family.add_metric([queue], value)
    return family
