"""DBOS: a workflow with no steps, on a queue that is polled often and has no limits."""

from dbos import DBOS, DBOSClient, EnqueueOptions
from sqlalchemy import Engine

from benchmarks.harness.plan import Figures
from benchmarks.peers.alchemy import durable_engine, require_durable, url_of
from benchmarks.work.gauges import rate_of, seconds_for
from benchmarks.work.probe import Probe, is_postgres
from benchmarks.work.tally import Tally

_NOW: EnqueueOptions = {"queue_name": "timers", "workflow_name": "handle"}
_LATER: EnqueueOptions = {**_NOW, "delay_seconds": 3600}


def drain(db: str, timers: int) -> Figures:
    tally = Tally(timers)

    @DBOS.workflow(name="handle")
    def handle(number: int) -> None:
        tally.record(number)

    client, engine = _launch(db)
    _enqueue_together(client, engine, _NOW, timers)
    probe = Probe(db)
    probe.analyze()
    DBOS.register_queue("timers", polling_interval_sec=0.05)
    succeeded = f"{_workflows(db)} WHERE status = 'SUCCESS'"
    figures = tally.time_drain(lambda: probe.wait_for(succeeded, timers))
    tally.check()
    return figures


def schedule(db: str, timers: int, in_bulk: bool = False) -> Figures:
    client, engine = _launch(db)
    if in_bulk:
        rate = timers / seconds_for(lambda: _enqueue_together(client, engine, _LATER, timers))
    else:
        rate = rate_of(lambda number: client.enqueue(_LATER, number), timers)
    Probe(db).require(_workflows(db), timers)
    return {"schedule /s": rate}


def _launch(db: str) -> tuple[DBOSClient, Engine]:
    engine = durable_engine(db)
    dbos = DBOS(config={"name": "trial", "system_database_url": url_of(db), "log_level": "ERROR"})
    DBOS.launch()
    client = DBOSClient(system_database_url=url_of(db))
    require_durable(dbos._sys_db.engine)
    require_durable(client._sys_db.engine)
    return client, engine


def _enqueue_together(
    client: DBOSClient, engine: Engine, options: EnqueueOptions, count: int
) -> None:
    with engine.begin() as connection:
        for number in range(count):
            client.enqueue_in_transaction(connection, options, number)


def _workflows(db: str) -> str:
    return "dbos.workflow_status" if is_postgres(db) else "workflow_status"
