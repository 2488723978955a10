"""A database with a past: a third each from a fan-out, a global schedule and timers.

The rows are written by SQL, since running them would take minutes. All are too young to prune,
and one in a hundred is a dead letter.
"""

import time

from benchmarks.work.probe import Probe
from duetime import App, Target
from duetime.durations import HOUR, MILLISECOND, SECOND
from duetime.model.identity import Origin
from duetime.store.states import State

_FAN_OUTS = 33


def declare(db: str) -> App:
    app = App(db)

    @app.schedule("every 1h", scope="per_tenant", stagger="10m")
    def bill() -> None: ...

    @app.schedule("every 1s")
    def poll() -> None: ...

    @app.use_case
    def remind() -> None: ...

    return app


def write(db: str, firings: int) -> None:
    now = int(time.time()) * SECOND
    tenants = max(1, firings // 3 // _FAN_OUTS)
    app = declare(db)
    app.run(once=True)
    app.tenants.add_many(Target(str(number)) for number in range(tenants))
    with app.batch() as batch:
        for number in range(100):
            batch.schedule_after("1d", "remind", target=f"offer:{number}")
    probe = Probe(db)
    _insert(probe, "bill", _FAN_OUTS, now - now % HOUR, HOUR)
    _insert(probe, "poll", max(1, firings // 3), now, SECOND)
    _insert(probe, "timer:remind", firings - firings // 3 - tenants * _FAN_OUTS, now, SECOND)
    probe.run(
        f"UPDATE duetime_firings SET state = {State.DEAD:d} WHERE seq % 100 = 1 AND state = 4"
    )
    probe.run(
        f"""INSERT INTO duetime_attempts (firing, number, outcome, started_at, finished_at, error)
            SELECT seq, 1, 'failed', started_at, finished_at, 'RuntimeError: the card was declined'
            FROM duetime_firings WHERE state = {State.DEAD:d}"""
    )


def _insert(probe: Probe, queue: str, instants: int, before: int, gap: int) -> None:
    is_timer = queue.startswith("timer:")
    slot, origin = ("n", Origin.TIMER_AT) if is_timer else ("t * 4", Origin.PLANNED)
    targets = "duetime_targets" if queue == "bill" else "(SELECT 0 AS hash, '' AS id)"
    probe.run(
        f"""WITH RECURSIVE past (n, t) AS (
                SELECT 1, CAST({before - instants * gap} AS BIGINT)
                UNION ALL SELECT n + 1, t + {gap} FROM past WHERE n < {instants})
            INSERT INTO duetime_firings (lane, slot, hash, target, origin, revision, zone, state,
                attempts, instant, due_at, ready_at, created_at, started_at, finished_at)
            SELECT '{queue}', {slot}, hash, id, {origin:d},
                (SELECT revision FROM duetime_schedules WHERE name = '{queue}'),
                {"NULL" if is_timer else "'UTC'"}, {State.COMPLETED:d},
                1, t, t, t, t, t + {MILLISECOND}, t + (2 + n % 50) * {MILLISECOND}
            FROM past CROSS JOIN {targets} AS targets ORDER BY t, hash"""
    )
