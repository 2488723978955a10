"""Schedules that are not due: starting with them, idling, and working out their instants."""

import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from benchmarks import ROOT
from benchmarks.harness.plan import Figures
from benchmarks.ours.records import warm_app
from benchmarks.work.crons import idle_crons, time_walks
from benchmarks.work.gauges import seconds_for
from benchmarks.work.launches import time_launches
from benchmarks.work.probe import Probe
from duetime import App, Cadence
from duetime.durations import DAY, SECOND


def store_idle_schedules(app: App, db: str, count: int) -> None:
    """Declare them and start the app. Returns when each is stored with its next instant."""

    def idle() -> None:
        raise AssertionError("not due for months")

    for number, cron in enumerate(idle_crons(count)):
        app.schedule(cron, name=f"idle{number}")(idle)
    app.start()
    # A new cursor is due at once, until the planner has found its next instant.
    tomorrow = int(time.time()) * SECOND + DAY
    planned = f"duetime_cursors WHERE schedule LIKE 'idle%' AND wake_at > {tomorrow}"
    Probe(db).wait_for(planned, count, pause=0.01)


def start(db: str, schedules: int) -> Figures:
    app = warm_app(db)
    seconds = seconds_for(lambda: store_idle_schedules(app, db, schedules))
    app.stop()
    return {"schedules started /s": schedules / seconds}


def idle(db: str, schedules: int, seconds: int) -> Figures:
    app = warm_app(db)
    store_idle_schedules(app, db, schedules)
    time.sleep(0.5)  # Each service takes a first look.
    began = time.process_time()
    elapsed = seconds_for(lambda: time.sleep(seconds))
    used = time.process_time() - began
    app.stop()
    return {"share of a core %": 100 * used / elapsed}


def next_instants(instants: int, tz: str) -> Figures:
    def steps(cadence: Cadence, after: datetime | None) -> Iterator[datetime]:
        while after and (after := cadence.next_after(after)):
            yield after

    return time_walks(lambda text, start: steps(Cadence.parse(text, tz), start), instants, tz)


def launch(launches: int) -> Figures:
    argv = [str(Path(sys.executable).with_name("duetime")), "schedules", "next"]
    return time_launches(argv, launches, cwd=ROOT / "examples" / "quickstart")
