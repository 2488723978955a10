"""Daily recurrences in many zones, of which all are due at the same instant."""

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

from starlette.testclient import TestClient

from benchmarks.harness.plan import Figures
from benchmarks.ours.clocks import ShiftedClock, app_by
from benchmarks.ours.records import Queue
from benchmarks.work.gauges import median_ms, peak_megabytes, percentile, seconds_for
from benchmarks.work.probe import Probe
from benchmarks.work.tally import Tally
from duetime import App, Fire, Recurrence
from duetime.store.states import State
from duetime.web import dashboard

_DUE = datetime(2026, 6, 1, 9, tzinfo=UTC)
_PUT_AT = _DUE.timestamp() - 7_200
_LEAD = 2
_SAMPLES = 9


def store(db: str, recurrences: int) -> Figures:
    app, _ = _open(db, _PUT_AT)
    app.run(once=True)
    seconds = seconds_for(lambda: app.recurrences.put_many("send", _many(recurrences)))
    return {"put /s": recurrences / seconds}


def store_and_run(db: str, recurrences: int) -> None:
    store(db, recurrences)
    burst(db, recurrences)


def burst(db: str, recurrences: int) -> Figures:
    """Beside a schedule that is due every second."""
    tally, late = Tally(recurrences), []
    app, clock = _open(db, _DUE.timestamp() - _LEAD, tally.record)
    queue, stored = Queue(db, "send"), _megabytes(db)

    @app.schedule("every 1s", on_misfire="run_all")
    def tick(fire: Fire) -> None:
        if fire.at >= _DUE:
            late.append(clock.time() - fire.at.timestamp())

    with app.running():
        tally.all_called.wait()
        queue.wait_until_recorded()
        seconds = clock.time() - _DUE.timestamp()
        while len(late) <= seconds:
            time.sleep(0.05)
    tally.check()
    memory = peak_megabytes()
    queue.require(State.COMPLETED, recurrences)
    return {
        "planned, run and recorded /s": recurrences / seconds,
        "global p99 lateness ms": percentile(late, 99) * 1000,
        "peak memory MB": memory,
        "disk before MB": stored,
        "disk after MB": _megabytes(db),
    }


def idle(db: str, recurrences: int, seconds: int) -> Figures:
    app, _ = _open(db, _PUT_AT + 60)
    starts = [seconds_for(lambda: app.run(once=True)) for _ in range(_SAMPLES)]
    with app.running():
        time.sleep(0.5)  # Each service takes a first look.
        began = time.process_time()
        elapsed = seconds_for(lambda: time.sleep(seconds))
        used = time.process_time() - began
    return {"share of a core %": 100 * used / elapsed, "start ms": percentile(starts, 50) * 1000}


def look_up(db: str, recurrences: int) -> Figures:
    """After each has fired once."""
    app, _ = _open(db, _DUE.timestamp() + 3_600)
    calls, keys = app.recurrences, [str(n % recurrences) for n in range(0, 111 * _SAMPLES, 111)]
    client = TestClient(dashboard(app), "http://127.0.0.1", client=("127.0.0.1", 0))
    actions: dict[str, Callable[[str], object]] = {
        "get": lambda key: calls.get("send", key),
        "why": lambda key: app.why("send", target=key),
        "report": lambda _: app.report(),
        **{
            f"page {name}": lambda key, path=path: client.get(path.format(key)).raise_for_status()
            for name, path in _PAGES.items()
        },
        "put": lambda key: calls.put("send", key, "weekdays at 7", input={"number": 0}),
    }
    with client:
        for action in actions.values():
            action("1")  # Imports, and compiles templates.
        return {f"{name} ms": median_ms(action, keys) for name, action in actions.items()}


_PAGES = {
    "overview": "/",
    "schedule": "/schedule?name=send",
    "search": "/recurrences?key={}",
    "search with a full page": "/recurrences?key=1",
    "search by owner": "/recurrences?owner=user:1",
    "recurrence": "/recurrence?name=send&key={}",
    "firings": "/firings?schedule=send",
    "why": "/why?name=send&target={}",
}


def from_elsewhere(db: str, recurrences: int, puts: int) -> Figures:
    """Another process puts each, due a second later."""
    app, late, done = App(db), [], threading.Event()

    @app.schedule(scope="per_recurrence")
    def remind(fire: Fire) -> None:
        late.append(time.time() - fire.at.timestamp())
        if len(late) == puts:
            done.set()

    app.recurrences.put_many(remind, (Recurrence(str(n), "0 0 29 2 *") for n in range(recurrences)))
    with app.running():
        subprocess.run([sys.executable, "-m", __name__, db, str(puts)], check=True)
        done.wait()
    return {"worst lateness ms": max(late) * 1000}


def _put_soon(db: str, puts: int) -> None:
    app = App(db)
    # Importing and connecting can take over a second, and a time that has passed is refused.
    app.recurrences.put("remind", "first", "0 0 29 2 *")
    for number in range(puts):
        at = datetime.fromtimestamp(time.time() + 1, UTC).isoformat()
        app.recurrences.put("remind", f"soon {number}", f"at {at}")
        time.sleep(0.37)  # Out of step with any round polling interval.


def _open(
    db: str, now: float, work: Callable[[int], object] = lambda _: None
) -> tuple[App, ShiftedClock]:
    app = app_by(clock := ShiftedClock(), db)

    @app.schedule(scope="per_recurrence")
    def send(number: int) -> None:
        work(number)

    clock.set(now)
    return app, clock


def _many(count: int) -> Iterator[Recurrence]:
    zones = sorted(
        name for name in available_timezones() if name.startswith(("Asia/", "Europe/", "America/"))
    )
    cadences = [(f"daily at {_DUE.astimezone(ZoneInfo(zone)):%H:%M}", zone) for zone in zones]
    for number, (cadence, zone) in zip(range(count), cycle(cadences)):
        yield Recurrence(str(number), cadence, zone, {"number": number}, f"user:{number // 3}")


def _megabytes(db: str) -> float:
    if (probe := Probe(db)).is_postgres:
        return float(probe.value("SELECT pg_database_size(current_database())")) / 1e6
    return sum(file.stat().st_size for file in Path(db).parent.iterdir()) / 1e6


if __name__ == "__main__":
    _put_soon(sys.argv[1], int(sys.argv[2]))
