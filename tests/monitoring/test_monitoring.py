import json
import socket
import threading
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from duetime import App, Snooze, Target
from duetime.errors import StoreError, UsageError
from duetime.monitoring.health import Health
from duetime.monitoring.ping import Pinger
from tests.support.fires import eventually
from tests.support.servers import free_port


class DeadManService(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.calls.append((self.path, self.headers["Authorization"]))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def service():
    with ThreadingHTTPServer(("127.0.0.1", 0), DeadManService) as server:
        server.calls, server.status = [], 200
        server.url = f"http://me:s3cret@127.0.0.1:{server.server_port}/t0ken?key=k3y"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def lite(sqlite_url):
    return App(db=sqlite_url)


def get(port, path):
    connection = HTTPConnection("127.0.0.1", port, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def samples(port):
    return {
        (sample.name.removeprefix("duetime_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(get(port, "/metrics")[1])
        for sample in family.samples
    }


def test_a_healthy_runner_pings_again_and_again(lite, service):
    with lite.running(ping=service.url, lease="1s"):
        eventually(lambda: len(service.calls) >= 2)
    assert service.calls[0] == ("/t0ken?key=k3y", "Basic bWU6czNjcmV0")


@pytest.mark.parametrize("stuck", ["planner", "dispatcher"])
def test_pings_and_health_stop_with_progress(lite, service, stuck):
    port = free_port()
    with lite.running(listen=port, lease="1s"):
        runner = lite._context.runner
        eventually(lambda: get(port, "/health")[0] == 200)
        runner.stop_services([getattr(runner, stuck)])
        eventually(lambda: stuck in get(port, "/health")[1])
        assert get(port, "/health")[0] == 503
        assert samples(port)["healthy",] == 0
        pinger = Pinger(runner, Health(runner), service.url)
        pinger.step()
        assert not service.calls
        runner.start_services(getattr(runner, stuck))
        eventually(lambda: pinger.step() is None)
        assert len(service.calls) == 1


def test_a_planner_that_steps_but_is_locked_out_is_unhealthy(postgres_url):
    import psycopg

    app, port = App(db=postgres_url), free_port()
    app.schedule("every 1s", name="poll", grace="1s")(lambda: None)
    with app.running(listen=port, lease="2s"), psycopg.connect(postgres_url) as other:
        other.execute("SELECT 1 FROM duetime_cursors FOR UPDATE")
        eventually(lambda: "not being planned" in get(port, "/health")[1])
        other.rollback()
        eventually(lambda: get(port, "/health")[0] == 200)
    app._context.store.close()


def test_a_runner_without_its_database_says_so_and_does_not_ping(service):
    app, port = App(db=f"postgresql://me:hunter2@127.0.0.1:{free_port()}/jobs"), free_port()
    with app.running(listen=port, ping=service.url):
        status, body = get(port, "/health")
        assert (status, json.loads(body)["healthy"]) == (503, False)
        assert "hunter2" not in body
        assert samples(port)["healthy",] == 0
    with pytest.raises(StoreError):
        app.run(once=True, ping=service.url)
    assert not service.calls


def test_a_good_single_run_pings_once(lite, service):
    lite.run(once=True, ping=service.url)
    assert len(service.calls) == 1


@pytest.mark.parametrize("is_up", [True, False])
def test_a_failed_ping_is_logged_without_secrets_and_harms_nothing(lite, service, caplog, is_up):
    service.status = 500
    port = service.server_port if is_up else free_port()
    lite.run(once=True, ping=service.url.replace(str(service.server_port), str(port)))
    assert f"ping to 127.0.0.1:{port} failed" in caplog.text
    assert not any(secret in caplog.text for secret in ("s3cret", "t0ken", "k3y"))


@pytest.mark.parametrize(
    "url", ["t0ken", "file:///t0ken", "http://[t0ken", "http://127.0.0.1:t0ken"]
)
def test_a_bad_url_is_refused_without_being_quoted(lite, url):
    with pytest.raises(UsageError, match="ping= takes") as caught:
        lite.start(ping=url)
    assert "t0ken" not in str(caught.value)


@pytest.mark.parametrize("address", ["", "web", "70000", "127.0.0.1:", -1, True])
def test_a_bad_address_is_refused(lite, address):
    with pytest.raises(UsageError, match="PORT or HOST:PORT"):
        lite.start(listen=address)


def test_it_binds_loopback_refuses_a_taken_port_and_lets_go(lite, tmp_path):
    port = free_port()
    with lite.running(listen=str(port)):
        assert lite._context.runner.add_ons[-1]._server.server_address == ("127.0.0.1", port)
        assert get(port, "/")[0] == 404
        with pytest.raises(UsageError, match=f"cannot listen on 127.0.0.1 port {port}"):
            App(db=tmp_path / "other.db").start(listen=f"127.0.0.1:{port}")
    socket.create_server(("127.0.0.1", port)).close()


def test_a_snooze_is_an_attempt_and_what_follows_it_is_not_late(app):
    snoozes = [Snooze("10ms")]

    @app.use_case
    def remind():
        if snoozes:
            raise snoozes.pop()

    app.schedule_after(0, "remind")
    port = free_port()
    with app.running(listen=port):
        eventually(lambda: samples(port).get(("duration_seconds_count", "timer:remind")) == 2)
        assert samples(port)["lateness_seconds_count", "timer:remind"] == 1
        assert 'outcome="snoozed",schedule="timer:remind"} 1.0' in get(port, "/metrics")[1]


def test_metrics_are_by_schedule_and_never_by_target(app):
    @app.schedule("every year", scope="per_tenant", stagger="1s")
    def bill(fire):
        assert fire.target != "tenant-2"

    app.tenants.add_many(Target(f"tenant-{number}") for number in range(3))
    app.fire("bill", detach=True)
    app.use_case(lambda: None, name="remind")
    app.schedule_after(0, "remind", target="tenant-0")
    port = free_port()
    with app.running(listen=port):
        eventually(lambda: samples(port).get(("duration_seconds_count", "bill")) == 3)
        eventually(lambda: samples(port).get(("duration_seconds_count", "timer:remind")))
        found = samples(port)
        assert "tenant-" not in get(port, "/metrics")[1]
    by_outcome = {key[1:]: value for key, value in found.items() if key[0] == "attempts_total"}
    assert by_outcome == {
        ("completed", "bill"): 2,
        ("failed", "bill"): 1,
        ("completed", "timer:remind"): 1,
        ("failed", "timer:remind"): 0,
    }
    assert found["lateness_seconds_count", "bill"] == 0  # They were fired by hand.
    assert found["lateness_seconds_count", "timer:remind"] == 1
    assert (found["dead_letters", "bill"], found["backlog", "bill"]) == (1, 0)
    success = ("last_success_timestamp_seconds", "bill")
    with app.running(listen=port):
        assert samples(port)[success] == pytest.approx(found[success], abs=10)
