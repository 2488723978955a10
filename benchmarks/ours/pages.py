"""The report and every page of the dashboard, over the history that `history.write` leaves."""

from starlette.testclient import TestClient

from benchmarks.harness.plan import Figures
from benchmarks.ours.history import declare
from benchmarks.work.gauges import median_ms
from benchmarks.work.probe import Probe
from duetime.model.identity import firing_id
from duetime.operations.readiness.report import assess
from duetime.times import format_time
from duetime.web import dashboard
from duetime.web.pages import PAGES

_SAMPLES = 5


def browse(db: str, firings: int) -> Figures:
    app, probe = declare(db), Probe(db)
    if probe.count("duetime_firings WHERE state >= 4") < firings:
        raise AssertionError("the history is too short")
    client = TestClient(dashboard(app), "http://127.0.0.1", client=("127.0.0.1", 0))

    def get(address: str) -> None:
        client.get(address).raise_for_status()

    assess(app._context)
    figures = {"report ms": median_ms(assess, [app._context] * _SAMPLES)}
    with client:
        for name, address in _addresses(probe).items():
            get(address)  # Compiles its template.
            figures[f"page {name} ms"] = median_ms(get, [address] * _SAMPLES)
    return figures


def _addresses(probe: Probe) -> dict[str, str]:
    """A page that is not named here is asked for with no parameters, so none is left out."""
    newest = """SELECT seq, lane, slot, target, instant FROM duetime_firings
                WHERE lane = 'bill' AND origin < 4 ORDER BY slot DESC LIMIT 1"""
    *key, instant = probe.connection.execute(newest).fetchone()
    queries = {
        "schedule": {"of a fan-out": "name=bill", "of a global": "name=poll"},
        "firings": {
            "of a fan-out": "schedule=bill",
            "of a global": "schedule=poll",
            "that are dead": "schedule=bill&status=dead",
        },
        "recurrence": {},  # It has a scenario of its own.
        "search": {
            "for a tenant": "q=0",
            "for a timer": "q=offer:42",
            "in vain": "q=nothing",
        },
        "tenant": {"": "id=0"},
        "why": {"": f"name=bill&at={format_time(instant)}"},
        "firing": {"": f"id={firing_id(*key)}"},
    }
    return {
        f"{page or 'overview'} {which}".strip(): f"/{page}?{query}"
        for page in PAGES
        for which, query in queries.get(page, {"": ""}).items()
    }
