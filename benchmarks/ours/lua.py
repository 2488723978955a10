"""A world whose objects each have a per-minute Lua handler, inside each kind of host."""

import asyncio
import tempfile
import time
from array import array
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

from benchmarks.harness.plan import Figures
from benchmarks.ours.clocks import ShiftedClock, app_by
from duetime import App
from duetime.durations import MINUTE, SECOND
from duetime.lua import World
from duetime.model.fire import CURRENT_FIRE

Host = Literal["run_on", "pump", "threads", "asyncio"]

_SCHEDULE = "object_logic/tick.lua:tick"
_HANDLER = 'function(ctx) mux.world.pemit(ctx.object, "tick") end'
_MODULE = f'return {{ schedules = {{ {{ name="tick", cron="* * * * *", handler={_HANDLER} }} }} }}'
_FRAME, _GAME, _BUDGET = 0.05, 0.01, 0.03
"""Seconds: of a frame, of the game's own Python in it, and of what it gives to `pump`."""
_LEAD = 0.5


class _World(World):
    def __init__(self, now: Callable[[], float], cost: float) -> None:
        self.objects, self.times, self.instants = array("q"), array("d"), array("d")
        self._now, self._cost = now, cost

    def is_live(self, object: int) -> bool:
        return True

    def pemit(self, object: int, text: str) -> None:
        self.objects.append(object)
        self.times.append(self._now())
        # Not the minute on the clock: a handler may begin in its own, and get here in the next.
        if fire := CURRENT_FIRE.get():
            self.instants.append(fire.at.timestamp())
        if self._cost:
            _spin(self._cost)


def world(db: str, objects: int, seconds: int, host: Host) -> Figures:
    calls, owed, frames = _play(db, objects, seconds, host, cost=0)
    lateness = sorted(late for _, late in calls) or [0]
    return {
        "handlers /s": len(calls) / seconds,
        "skipped firings": owed - len(calls),
        "p99 lateness ms": 1000 * lateness[len(lateness) * 99 // 100],
        **frames,
    }


def overloaded(db: str, objects: int, seconds: int, cost: float) -> Figures:
    calls, owed, frames = _play(db, objects, seconds, "pump", cost)
    by_minute = Counter(minute for minute, _ in calls)
    worst = min(by_minute[minute] for minute in range(max(1, seconds // 60)))
    starts = dict(reversed(calls))
    return {
        "worst minute /s": worst / min(seconds, 60),
        "latest start of a minute ms": 1000 * max(starts.values(), default=0),
        "skipped firings": owed - len(calls),
        **frames,
    }


def bare(seconds: int, cost: float = 0, *, in_loop: bool = False) -> Figures:
    """The same handler, called through lupa with no limits and no records."""
    from lupa import lua54

    lua, game = lua54.LuaRuntime(), _World(time.time, cost)
    lua.globals().mux = lua.table(world=lua.table(pemit=game.pemit))
    handler = lua.eval(_HANDLER)

    def call_for(budget: float) -> None:
        end = time.monotonic() + budget
        while time.monotonic() < end:
            handler(lua.table(object=12))

    if in_loop:
        _loop(seconds, lambda: call_for(_BUDGET))
    else:
        call_for(seconds)
    return {"handlers /s": len(game.objects) / seconds}


def _play(
    db: str, objects: int, seconds: int, host: Host, cost: float
) -> tuple[list[tuple[int, float]], int, Figures]:
    """Each call's minute and lateness, how many were owed, and how the loop did."""
    app = app_by(clock := ShiftedClock(), db)
    game = _World(clock.time, cost)
    app.lua.configure(world=game, keep_completed="1m")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "object_logic").mkdir()
        Path(folder, "object_logic/tick.lua").write_text(_MODULE)
        app.load(folder)
    app.lua.attach_many(range(objects), "tick.lua")
    began = (int(clock.time()) // 60 + 2) * 60
    clock.set(began - _LEAD)
    frames = _host(app, host, _LEAD + seconds)
    scatter = app._context.model.schedules[_SCHEDULE].scatter
    assert scatter is not None

    def due(minute: int, object: int) -> int:
        return minute * 60 + scatter.offset(began * SECOND + minute * MINUTE, str(object)) // SECOND

    # The last second is left out: what is due in it has had no time.
    minutes, calls, seen = range(-(-seconds // 60)), [], set()
    owed = sum(due(minute, n) < seconds - 1 for minute in minutes for n in range(objects))
    for object, at, instant in zip(game.objects, game.times, game.instants, strict=True):
        minute = int(instant - began) // 60
        if (due_at := due(minute, object)) < seconds - 1:
            calls.append((minute, at - began - due_at))
            seen.add(minute * objects + object)
    if len(seen) < len(calls):
        raise AssertionError(f"{len(calls) - len(seen)} handlers ran twice")
    return calls, owed, frames


def _host(app: App, host: Host, seconds: float) -> Figures:
    jobs: SimpleQueue[Callable[[], None]] = SimpleQueue()

    def empty_the_queue() -> None:
        while not jobs.empty():
            jobs.get()()

    async def on_asyncio() -> None:
        app.lua.configure(run_on=asyncio.get_running_loop().call_soon_threadsafe)
        async with app.running():
            await asyncio.sleep(seconds)

    if host == "asyncio":
        asyncio.run(on_asyncio())
        return {}
    app.lua.configure(run_on=jobs.put if host == "run_on" else None, pumped=host == "pump")
    with app.running():
        if host == "threads":
            time.sleep(seconds)
            return {}
        return _loop(
            seconds, empty_the_queue if host == "run_on" else lambda: app.lua.pump(_BUDGET)
        )


def _loop(seconds: float, run_lua: Callable[[], object]) -> Figures:
    """A frame that overruns costs the next one its turn, so the rate shows it."""
    began, lengths = time.monotonic(), []
    while (start := time.monotonic()) < began + seconds:
        _spin(_GAME)
        run_lua()
        lengths.append((end := time.monotonic()) - start)
        time.sleep(_FRAME - (end - began) % _FRAME)
    return {"frames /s": len(lengths) / seconds, "longest frame ms": 1000 * max(lengths)}


def _spin(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass
