import json
import socket
import sys
import time
from email.utils import formatdate

import pytest
from opentelemetry.sdk.trace import TracerProvider

from duetime.durations import DAY, HOUR, SECOND
from duetime.model.secrets import Env
from duetime.model.work import WorkFailed
from duetime.work.http import HttpWork
from tests.support.fires import FakeFire, start_attempt


def call(url, method="post", headers=None, inputs=None, fire=None, **options):
    work = HttpWork("Billing.Charge", method, url, headers, **options)
    try:
        work.run(fire or FakeFire(), inputs or {})
    finally:
        work.close()


def failure_of(*arguments, **options):
    with pytest.raises(WorkFailed) as caught:
        call(*arguments, **options)
    return caught.value


def test_inputs_are_the_body_and_the_firing_is_the_key(server, monkeypatch):
    monkeypatch.setenv("AUTH", "Bearer hunter22\n")
    fire = FakeFire()
    with TracerProvider().get_tracer("test").start_as_current_span("firing") as span:
        call(f"{server.url}/é x", "post", {"Authorization": Env("AUTH")}, {"at": fire.at}, fire)
    request = server.seen.get_nowait()
    assert request.path == "/%C3%A9%20x"
    assert json.loads(request.body) == {"at": "2026-03-29T01:00:00Z"}
    assert request.headers["Idempotency-Key"] == fire.id
    assert request.headers["Authorization"] == "Bearer hunter22"
    assert f"{span.get_span_context().trace_id:032x}" in request.headers["traceparent"]
    assert fire.output.endswith("answered 200\nok")


def test_get_carries_inputs_in_the_query(server):
    call(f"{server.url}/ping?a=1", "get", inputs={"who": "a&b=c", "n": 2})
    assert server.seen.get_nowait().path == "/ping?a=1&who=a%26b%3Dc&n=2"


@pytest.mark.parametrize("status", [408, 429, 500, 503, 301, 307, 400, 401, 404, 409])
def test_only_passing_faults_are_retried_and_redirects_are_not_followed(server, status):
    server.status, server.headers = status, {"Location": f"{server.url}/elsewhere"}
    assert failure_of(server.url).retryable == (status in (408, 429, 500, 503))
    assert server.seen.qsize() == 1


@pytest.mark.parametrize("interim", [[102], [103], [100, 102, 102, 103, 100]])
def test_interim_answers_are_passed_over(server, interim):
    server.interim, work = interim, HttpWork("Slow", "post", server.url)
    work.run(fire := FakeFire(), {})
    assert fire.output.endswith("answered 200\nok")
    server.status = 503
    with pytest.raises(WorkFailed, match="answered 503"):
        work.run(FakeFire(), {})
    work.close()


@pytest.mark.parametrize(("status", "retryable"), [(409, True), (429, True), (404, False)])
def test_further_statuses_can_be_retried(server, status, retryable):
    server.status, server.headers = status, {"Retry-After": "7"}
    failure = failure_of(server.url, retry_statuses=[409])
    assert (failure.retryable, failure.retry_after) == (retryable, 7 * SECOND * retryable)


@pytest.mark.parametrize(
    ("header", "wait"), [("120", 120 * SECOND), ("9" * 400, DAY), ("soon", 0), ("-1", 0)]
)
def test_retry_after_in_seconds(server, header, wait):
    server.status, server.headers = 429, {"Retry-After": header}
    assert failure_of(server.url).retry_after == wait


def test_retry_after_as_a_date(server):
    server.status = 503
    server.headers = {"Retry-After": formatdate(time.time() + 7200, usegmt=True)}
    assert HOUR < failure_of(server.url).retry_after <= 2 * HOUR


def test_a_refused_connection_is_retried_and_shows_no_secret():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        failure = failure_of(f"http://me:hunter22@{address}/charge?key=sesame99")
    assert failure.retryable
    assert str(failure).startswith(f"POST http://{address}/charge failed: ")
    assert "hunter22" not in str(failure) and "sesame99" not in str(failure)


def test_secrets_that_the_server_repeats_are_hidden(server, monkeypatch):
    monkeypatch.setenv("HOOK", f"{server.url}/hooks/abcdef?key=sesame99")
    monkeypatch.setenv("AUTH", "Bearer hunter22")
    server.status, server.body = 401, b"/hooks/abcdef sesame99 hunter22\0" + b"x" * 100_000
    fire = FakeFire()
    failure = failure_of(Env("HOOK"), headers={"Authorization": Env("AUTH")}, fire=fire)
    assert str(failure) == "POST $HOOK answered 401"
    assert fire.output.startswith("POST $HOOK answered 401\n*** *** ***\ufffdxx")
    assert len(fire.output) < 2100


def test_credentials_in_the_url_become_basic_authentication(server):
    call(server.url.replace("//", "//me:p%40ss@"))
    assert server.seen.get_nowait().headers["Authorization"] == "Basic bWU6cEBzcw=="


def test_a_cancel_hangs_up_on_a_silent_server(server):
    server.status = None
    fire = FakeFire()
    attempt = start_attempt(HttpWork("Slow", "post", server.url), fire)
    server.seen.get(timeout=30)
    fire.cancel()
    assert "was stopped" in str(attempt.exception(30))
    assert server.hung_up.wait(30)


@pytest.mark.parametrize(("headers", "connections"), [({}, 1), ({"Connection": "close"}, 3)])
def test_a_connection_is_reused_if_the_server_agrees(server, monkeypatch, headers, connections):
    monkeypatch.setattr("duetime.work.http_client._SECONDS_IDLE", 600)
    server.headers = headers
    work = HttpWork("Busy", "post", server.url)
    for _ in range(3):
        work.run(FakeFire(), {})
    work.close()
    assert len({server.seen.get_nowait().port for _ in range(3)}) == connections


@pytest.mark.parametrize(
    ("value", "message"), [("", "reads AUTH from the environment"), ("a\nb: c", "one line")]
)
def test_an_unusable_variable_is_a_refusal(server, monkeypatch, value, message):
    monkeypatch.setenv("AUTH", value)
    assert message in str(HttpWork("A", "post", server.url, {"X": Env("AUTH")}).refusal())


def test_a_missing_extra_says_what_to_install(server, monkeypatch):
    monkeypatch.delitem(sys.modules, "duetime.work.http_client", raising=False)
    monkeypatch.setitem(sys.modules, "urllib3.connection", None)
    assert ".[http]" in str(HttpWork("A", "post", server.url).refusal())
