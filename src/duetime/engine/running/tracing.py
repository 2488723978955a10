"""One OpenTelemetry span for each attempt. It is free until an SDK is set up."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from duetime.model.verdicts import Skip, Snooze, verdict_in
from duetime.model.work import WorkSkipped
from duetime.times import format_time

if TYPE_CHECKING:
    from duetime.engine.running.attempt import Attempt


def is_tracing() -> bool:
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "get_tracer_provider"):
        return False
    idle = (trace.ProxyTracerProvider, trace.NoOpTracerProvider)
    return not isinstance(trace.get_tracer_provider(), idle)


def current_trace() -> str | None:
    """The caller's span as a W3C traceparent, for a timer to link back to."""
    if not is_tracing():
        return None
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    carrier: dict[str, str] = {}
    TraceContextTextMapPropagator().inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def span(attempt: "Attempt") -> Iterator[None]:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    links = []
    if parent := attempt.claim.trace:
        scheduled_in = TraceContextTextMapPropagator().extract({"traceparent": parent})
        links.append(trace.Link(trace.get_current_span(scheduled_in).get_span_context()))
    work = attempt.batch.handler.work.name
    attributes = {
        "duetime.schedule": attempt.schedule,
        "duetime.work": str(work),
        "duetime.fire.id": attempt.id,
        "duetime.instant": format_time(attempt.claim.instant),
        "duetime.target": attempt.target,
        "duetime.attempt": attempt.attempt,
    }
    with trace.get_tracer("duetime").start_as_current_span(
        attempt.schedule or work.name,
        kind=trace.SpanKind.CONSUMER,
        attributes={name: value for name, value in attributes.items() if value is not None},
        links=links,
        record_exception=False,
        set_status_on_exception=False,
    ) as current:
        failure = None
        try:
            yield
        except BaseException as error:
            if isinstance(verdict_in(error) or error, WorkSkipped | Skip | Snooze):
                raise
            with suppress(Exception):  # The error may be one that cannot be formatted.
                current.record_exception(error)
            failure = type(error).__name__
            raise
        finally:
            if cause := attempt.stopped or failure:
                current.set_status(trace.StatusCode.ERROR, cause)
