"""APScheduler 3, with no grace time: by default it would drop most of a backlog as missed.

It deletes a job on handing it to a thread, and keeps neither a lease nor a history.
"""

import sys
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.cron import CronTrigger
from apscheduler.triggers.date import DateTrigger
from apscheduler.triggers.interval import IntervalTrigger

from benchmarks.harness.plan import Figures
from benchmarks.work.crons import idle_crons, time_walks
from benchmarks.work.gauges import bytes_each, rate_of, seconds_for
from benchmarks.work.launches import time_launches
from benchmarks.work.probe import Probe
from benchmarks.work.punctuality import Punctuality
from benchmarks.work.tally import Tally

_JOBS = "apscheduler_jobs"
_listeners: list[Callable[[int], None]] = []


def handle(number: int) -> None:
    """A stored job must name a function that can be imported."""
    _listeners[0](number)


def drain(db: str, timers: int) -> Figures:
    scheduler, tally, probe = _paused(db), Tally(timers), Probe(db)
    _listeners.append(tally.record)
    past = time.time() - 3600
    for number in range(timers):
        _add(scheduler, number, past + number / 1000)
    probe.analyze()
    scheduler.resume()
    figures = tally.time_drain(lambda: probe.wait_for(_JOBS, 0))
    scheduler.shutdown()
    tally.check()
    return figures


def schedule(db: str, timers: int) -> Figures:
    """Paused, as in a process that only schedules: its thread then does not wake for each job."""
    scheduler = _paused(db)
    rate = rate_of(lambda number: _add(scheduler, number, time.time() + 3600), timers)
    Probe(db).require(_JOBS, timers)
    return {"schedule /s": rate}


def lateness(db: str, firings: int, is_recurring: bool) -> Figures:
    scheduler, punctuality = _paused(db), Punctuality(firings)
    _listeners.append(punctuality.record)

    def schedule(number: int, at: float) -> None:
        hourly = IntervalTrigger(hours=1, start_date=datetime.fromtimestamp(at, UTC), timezone=UTC)
        scheduler.add_job(handle, hourly if is_recurring else _at(at), [number])

    return punctuality.measure(schedule, scheduler.resume)


def start(db: str, schedules: int) -> Figures:
    """With ids and `replace_existing`, which its guide requires of jobs declared at start."""
    scheduler = _paused(db)

    def declare() -> None:
        for number, cron in enumerate(idle_crons(schedules)):
            trigger = CronTrigger.from_crontab(cron, UTC)
            scheduler.add_job(handle, trigger, [number], id=str(number), replace_existing=True)
        scheduler.resume()

    seconds = seconds_for(declare)
    Probe(db).require(_JOBS, schedules)
    return {"schedules started /s": schedules / seconds}


def schedule_and_fire(timers: int) -> Figures:
    scheduler, tally, past = _paused(None), Tally(timers), time.time() - 3600
    _listeners.append(tally.record)

    def fire() -> None:
        scheduler.resume()
        tally.all_called.wait()

    rate = rate_of(lambda number: _add(scheduler, number, past + number / 1000), timers)
    figures = {"schedule /s": rate, "fire /s": timers / seconds_for(fire)}
    tally.check()
    return figures


def weigh(timers: int) -> Figures:
    scheduler, later, callback = _paused(None), time.time() + 3600, lambda: None
    return {"each bytes": bytes_each(lambda n: scheduler.add_job(callback, _at(later + n)), timers)}


def next_instants(instants: int, tz: str) -> Figures:
    def steps(trigger: CronTrigger, start: datetime) -> Iterator[datetime]:
        at = trigger.get_next_fire_time(None, start)
        while True:
            yield at
            at = trigger.get_next_fire_time(at, at)

    return time_walks(lambda text, at: steps(CronTrigger.from_crontab(text, tz), at), instants, tz)


def launch(launches: int) -> Figures:
    argv = [sys.executable, "-c", "import apscheduler.schedulers.background"]
    return time_launches(argv, launches)


def _paused(db: str | None) -> BackgroundScheduler:
    scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    if db:
        from benchmarks.peers.alchemy import durable_engine

        scheduler.add_jobstore("sqlalchemy", engine=durable_engine(db))
    scheduler.start(paused=True)
    return scheduler


def _add(scheduler: BackgroundScheduler, number: int, when: float) -> None:
    scheduler.add_job(handle, _at(when), [number])


def _at(when: float) -> DateTrigger:
    return DateTrigger(datetime.fromtimestamp(when, UTC), UTC)
