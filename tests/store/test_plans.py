"""The hot statements must stay cheap with a large table, on fresh statistics and on stale ones.

Cost is counted, not timed: SQLite's virtual machine steps, and the rows that PostgreSQL reads.
"""

import pytest

from duetime.durations import HOUR
from duetime.model.spread import Stagger
from duetime.store.reports.history import Filter
from duetime.store.reports.recurrences import RecurrenceQueries
from duetime.store.states import State
from duetime.store.tables.firings import NewFiring
from duetime.store.tables.pruning import Cohort, Window
from duetime.store.tables.results import AttemptResult

ROWS = 20_000

FLOORS = [("fan", 0), ("timer:work", 0)]
OLD = Cohort("fan", 4, 1, State.COMPLETED, 1, 0)
HOT = {
    "queue_heads": lambda tx: tx.claims.queue_heads(),
    "heads_from": lambda tx: tx.claims.queue_heads_from(FLOORS),
    "ready": lambda tx: tx.claims.lock_ready(FLOORS, 10, with_suspects=True),
    "blockers": lambda tx: tx.claims.blockers([("fan", n, f"t{n}") for n in range(1, 21)]),
    "start": lambda tx: tx.claims.start(list(range(100, 120)), 1, 2),
    "complete": lambda tx: tx.results.complete(list(range(1, 21)), 1, skip_locked=True),
    "settle": lambda tx: tx.results.settle(
        [AttemptResult(2, 1, State.DEAD, "failed", "why")], "runner"
    ),
    "unpark": lambda tx: tx.claims.unpark([("fan", n, f"t{n}") for n in range(1, 21)]),
    "parked": lambda tx: tx.claims.parked(("fan", 5_000), 20),
    "statuses": lambda tx: tx.claims.statuses(list(range(1, 21))),
    "backlog": lambda tx: tx.firings.backlog("fan", 20, with_parked=True),
    "cancel_target": lambda tx: tx.timers.cancel_target(f"t{ROWS + 4}"),
    "last_keys": lambda tx: tx.pruning.last_keys("fan", 3),
    "prune": lambda tx: tx.pruning.delete(tx.pruning.lock_old(Window(0, 20, 20, 0), [OLD], 99)),
    "prune_by_hash": lambda tx: tx.pruning.lock_old_by_hash(
        OLD, tx.pruning.next_hashes(OLD, 5_000, 20), 99
    ),
    "recurrence_heads": lambda tx: tx.recurrence_sets.heads(["send"]),
    "due_recurrences": lambda tx: tx.recurrences.lock_due(1, ROWS, 20),
    "find_recurrences": lambda tx: tx.recurrences.find(1, map(str, range(20)), lock=True),
    "owned_recurrences": lambda tx: tx.recurrences.lock_owned(["o1", "o2"], 20),
    "delete_recurrences": lambda tx: tx.recurrences.delete(1, ["x", "y"]),
    "rewake": lambda tx: tx.recurrences.wake_sooner(1, 1, 5_000, 20),
    "recurrences_by_key": lambda tx: RecurrenceQueries(tx.session).page(1, 20, start="r5"),
    "recurrences_by_owner": lambda tx: RecurrenceQueries(tx.session).page(1, 20, "o1"),
    "sample": lambda tx: RecurrenceQueries(tx.session).census(1, 20),
    "overdue": lambda tx: RecurrenceQueries(tx.session).count_due(1, ROWS, 20),
    "unreadable": lambda tx: RecurrenceQueries(tx.session).unreadable(1, 20),
    "last_firings": lambda tx: RecurrenceQueries(tx.session).firings("fan", [(4, 7, "t7")]),
}


def fill(tx):
    """A fan-out with firings in each unfinished state, as many timers, and as many recurrences."""
    tx.session.run(
        f"""WITH RECURSIVE numbers(n) AS (
                SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {2 * ROWS})
            INSERT INTO duetime_firings (lane, origin, slot, hash, target, instant, due_at,
                                         ready_at, created_at, state, token)
            SELECT CASE WHEN n <= {ROWS} THEN 'fan' ELSE 'timer:work' END,
                   CASE WHEN n <= {ROWS} THEN 0 ELSE 4 END, 4, n, 't' || n, 1, n, n, 1,
                   CASE WHEN n <= {ROWS} THEN n % 5 ELSE 0 END, 1
            FROM numbers"""
    )
    tx.recurrence_sets.add("send", Stagger(0, 0))
    tx.session.run(
        """INSERT INTO duetime_recurrences (set_id, hash, key, planned_through, wake_at,
               is_unreadable, unconfirmed, since, mode, cadence, zone, owner)
           SELECT 1, hash, 'r' || hash, 0, hash % 3, 0, 0, 0, 0, 'hourly', 'UTC', 'o' || hash / 3
           FROM duetime_firings WHERE lane = 'fan'"""
    )


def cost_of(tx, statement):
    if tx.session.is_postgres:
        read = """SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                  WHERE relname LIKE 'duetime%'"""
        before = tx.session.value(read)
        statement(tx)
        return tx.session.value(read) - before
    ticks = []
    tx.session._connection.set_progress_handler(lambda: ticks.append(1), 20)
    statement(tx)
    tx.session._connection.set_progress_handler(None, 0)
    return len(ticks)


@pytest.mark.parametrize("statistics", ["none", "of an empty table", "of history alone", "fresh"])
@pytest.mark.slow
def test_no_hot_statement_scans(app, statistics):
    store = app._context.store
    with store.transaction() as tx:
        if statistics == "of an empty table":
            tx.session.run("ANALYZE")
            for statement in [*HOT.values()] * 7:  # Enough for PostgreSQL to settle on its plans.
                statement(tx)
    with store.transaction() as tx:
        if statistics == "of history alone":
            fill(tx)
            tx.session.run("UPDATE duetime_firings SET state = 4")
            tx.session.run("ANALYZE")
            tx.session.run("UPDATE duetime_firings SET state = 0 WHERE origin = 4")
            tx.session.run("UPDATE duetime_firings SET state = hash % 5 WHERE origin = 0")
        else:
            fill(tx)
            if statistics == "fresh":
                tx.session.run("ANALYZE")
    with store.transaction() as tx:
        costs = {name: cost_of(tx, statement) for name, statement in HOT.items()}
        scan = cost_of(tx, lambda tx: tx.timers.count_pending(None))
    assert scan > ROWS / 10
    assert {name: cost for name, cost in costs.items() if cost > ROWS / 20} == {}


def test_a_few_of_a_schedules_firings_are_found_without_reading_the_rest(app):
    with app._context.store.transaction() as tx:
        tx.firings.insert(
            [
                NewFiring("fan", at * 4, 0, "", at, at, at, 0, 1, "UTC", None)
                for at in range(0, 5_000 * HOUR, HOUR)
            ]
        )
        tx.session.run("ANALYZE")
    looks = [
        lambda tx: tx.history.matching(Filter("fan"), limit=5),
        lambda tx: tx.history.matching(Filter("fan"), newest_first=True, limit=5),
        lambda tx: tx.history.matching(Filter("fan", since=900 * HOUR, until=905 * HOUR)),
    ]
    with app._context.store.transaction() as tx:
        assert max(cost_of(tx, look) for look in looks) < 200


def test_finding_what_a_deploy_changes_is_linear(app):
    count = 400
    for number in range(count):
        app.schedule("0 3 1 1 *", name=f"yearly{number}")(lambda: None)
    app.run(once=True)
    with app._context.store.transaction() as tx:
        tx.session.run("DELETE FROM duetime_declarations")
        tx.session.run(
            """INSERT INTO duetime_declarations (runner, schedule, revision)
               SELECT 1, name, revision FROM duetime_schedules"""
        )
        assert count <= cost_of(tx, lambda tx: tx.schedules.successions()) < 20 * count
