"""The limit: one table, one index, one thread, and a claim and a completion for each batch."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.harness.plan import Figures
from benchmarks.work.distance import at_a_distance
from benchmarks.work.gauges import rate_of, seconds_for
from benchmarks.work.invoices import Invoices
from benchmarks.work.probe import Probe, make_durable, require_full_sync
from benchmarks.work.tally import Tally

_BATCH = 500


def drain(db: str, timers: int) -> Figures:
    table, tally = _Table(db), Tally(timers)
    table.add_all(timers)
    table.analyze()
    while numbers := table.claim():
        for number in numbers:
            tally.record(number)
        table.complete(numbers)
    figures = tally.time_drain(lambda: None)
    table.require("timers WHERE state = 2", timers)
    tally.check()
    return figures


def schedule(db: str, timers: int, in_bulk: bool = False) -> Figures:
    table = _Table(db)
    if in_bulk:
        rate = timers / seconds_for(lambda: table.add_all(timers))
    else:
        rate = rate_of(table.add, timers)
    table.require("timers", timers)
    return {"schedule /s": rate}


def write_rows(db: str, tenants: int, connections: int, round_trip_ms: int = 0) -> Figures:
    """Each connection inserts a row, updates a row and commits, over and over."""
    table, invoices, tally = _Table(db), Invoices(db), Tally(tenants)
    table.add_all(tenants)
    table.analyze()
    numbers, update = (
        iter(range(tenants)),
        f"UPDATE timers SET state = 2 WHERE id = {invoices.mark}",
    )
    connected = threading.Barrier(connections)

    def write(address: str) -> None:
        with closing(Probe(address)) as probe:
            if not probe.is_postgres:
                make_durable(probe.connection)
            connected.wait()
            for number in numbers:
                tally.record(number)
                probe.run("BEGIN")
                probe.connection.execute(invoices.insert, (number,))
                probe.connection.execute(update, (number,))
                probe.connection.commit()

    with at_a_distance(db, round_trip_ms) as address, ThreadPoolExecutor(connections) as pool:
        list(pool.map(write, [address] * connections))
        figures = tally.time_drain(lambda: None)
    invoices.require("invoices", tenants)
    return {"commit /s": figures["drain /s"]}


class _Table(Probe):
    def __init__(self, db: str) -> None:
        super().__init__(db)
        if self.is_postgres:
            self._mark, self._lock = "%s", "FOR UPDATE SKIP LOCKED"
            self._listed = "SELECT value::int AS value FROM json_array_elements_text(%s::json)"
            self._among = "= ANY(ARRAY({}))"
        else:
            make_durable(self.connection)
            require_full_sync(self.value)
            self._mark, self._lock = "?", ""
            self._listed = "SELECT value FROM json_each(?)"
            self._among = "IN ({})"
        self.run("CREATE TABLE timers (id INTEGER PRIMARY KEY, due BIGINT, state SMALLINT)")
        self.run("CREATE INDEX timers_due ON timers (due) WHERE state = 0")

    def add(self, number: int) -> None:
        sql = f"INSERT INTO timers VALUES ({self._mark}, {self._mark}, 0)"
        self.connection.execute(sql, (number, number))

    def add_all(self, count: int) -> None:
        sql = f"INSERT INTO timers SELECT value, value, 0 FROM ({self._listed}) AS listed"
        self.connection.execute(sql, (json.dumps(list(range(count))),))

    def claim(self) -> list[int]:
        due = f"SELECT id FROM timers WHERE state = 0 ORDER BY due LIMIT {_BATCH} {self._lock}"
        sql = f"UPDATE timers SET state = 1 WHERE id {self._among.format(due)} RETURNING id"
        return [number for (number,) in self.connection.execute(sql).fetchall()]

    def complete(self, numbers: list[int]) -> None:
        sql = f"UPDATE timers SET state = 2 WHERE id {self._among.format(self._listed)}"
        self.connection.execute(sql, (json.dumps(numbers),))
