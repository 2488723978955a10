import asyncio

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from duetime import App, Retry
from duetime.model.work import WorkSkipped
from duetime.testing import Simulation


@pytest.fixture
def spans(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    # set_tracer_provider works once in a process, and could not be undone for other tests.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter.get_finished_spans


def test_each_attempt_has_a_span_that_says_which_it_is(spans):
    app = App()

    @app.schedule("every day at 03:00", scope="per_tenant", stagger="1m", retry=Retry(2))
    def bill(fire):
        if fire.attempt == 1:
            raise RuntimeError("no card")

    with Simulation(app) as sim:
        app.tenants.add("acme")
        sim.advance("1d")
    first, second = spans()
    assert (first.name, first.parent) == ("bill", None)
    assert dict(second.attributes) == {
        "duetime.schedule": "bill",
        "duetime.work": "use_case bill",
        "duetime.fire.id": "bill@20260101T030000/acme",
        "duetime.instant": "2026-01-01T03:00:00Z",
        "duetime.target": "acme",
        "duetime.attempt": 2,
    }
    assert (first.status.is_ok, second.status.is_ok) == (False, True)
    assert [event.attributes["exception.message"] for event in first.events] == ["no card"]


def test_the_spans_of_concurrent_coroutines_keep_their_own_children(spans):
    app = App()

    @app.schedule("every day at 03:00", scope="per_tenant", stagger="0s")
    async def bill(fire):
        await asyncio.sleep(0)
        with trace.get_tracer("app").start_as_current_span(fire.target):
            await asyncio.sleep(0)

    with Simulation(app) as sim:
        for id in "abc":
            app.tenants.add(id)
        sim.advance("1d")
    parents = {s.attributes["duetime.target"]: s.context for s in spans() if s.name == "bill"}
    assert {span.name: span.parent for span in spans() if span.parent} == parents
    assert len(parents) == 3


def test_a_timers_span_links_to_the_one_that_scheduled_it(spans, app, db):
    remind = app.use_case(name="remind")(lambda: None)
    with Simulation(app, db=db) as sim:
        with trace.get_tracer("app").start_as_current_span("request"):
            timer = app.schedule_after("1h", remind)
        app.schedule_after("2h", remind)
        sim.advance("2h")
    request, linked, alone = spans()
    (link,) = linked.links
    assert link.context[:2] == request.context[:2]
    assert (linked.name, linked.attributes["duetime.fire.id"]) == ("remind", timer.id)
    assert not alone.links


def test_a_timeout_is_an_error_and_a_skip_is_not(spans):
    app = App()

    @app.schedule("every day at 03:00", timeout="1m")
    async def slow():
        await sim.sleep("1h")

    @app.schedule("every day at 05:00")
    def unwanted():
        raise WorkSkipped("its object is gone")

    with Simulation(app) as sim:
        sim.advance("1d")
    assert [(span.name, span.status.is_ok, span.status.description) for span in spans()] == [
        ("slow", False, "timed out"),
        ("unwanted", True, None),
    ]
