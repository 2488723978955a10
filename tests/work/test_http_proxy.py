import socket
from contextlib import closing

import pytest

from duetime.model.secrets import Env
from duetime.model.work import WorkFailed
from duetime.work.http import HttpWork
from tests.support.fires import FakeFire, start_attempt

LOGIN = "Basic YWxpY2U6aHVudGVyQDIy"
each_scheme = pytest.mark.parametrize("scheme", ["http", "https"])
each_proxy_scheme = pytest.mark.parametrize("proxy_scheme", ["http", "https"])


def through(proxy_url, url):
    proxy = proxy_url.replace("//", "//alice:hunter%4022@")
    return closing(HttpWork("Charge", "post", url, proxy=proxy))


@each_scheme
@each_proxy_scheme
def test_only_the_proxy_gets_its_login(serve, scheme, proxy_scheme):
    proxy = serve(proxy_scheme, behind=(server := serve(scheme)))
    server.interim = [103]
    with through(proxy.url, f"{scheme}://me:secret@billing.test/charge") as work:
        work.run(fire := FakeFire(), {"n": 1})
    assert fire.output.endswith("/charge through its proxy answered 200\nok")
    asked, request = proxy.seen.get_nowait(), server.seen.get_nowait()
    lines = {"http": "POST http://billing.test/charge", "https": "CONNECT billing.test:443"}
    assert (asked.line, asked.headers["Proxy-Authorization"]) == (lines[scheme], LOGIN)
    assert ("Authorization" in asked.headers) == (scheme == "http")
    assert (request.headers["Host"], request.body) == ("billing.test", b'{"n":1}')
    assert "Proxy-Authorization" not in request.headers


@pytest.mark.parametrize(
    ("host", "sent"), [("bücher.test", "xn--bcher-kva.test"), ("[::1]:8080", "[::1]:8080")]
)
def test_the_proxy_is_told_the_host_in_ascii(serve, server, host, sent):
    proxy = serve(behind=server)
    with through(proxy.url, f"http://{host}") as work:
        work.run(FakeFire(), {})
    assert proxy.seen.get_nowait().line == f"POST http://{sent}/"


@each_proxy_scheme
def test_the_certificate_behind_a_tunnel_is_checked(serve, proxy_scheme):
    proxy = serve(proxy_scheme, behind=serve("https"))
    with through(proxy.url, "https://other.test") as work, pytest.raises(WorkFailed) as caught:
        work.run(FakeFire(), {})
    assert "not valid for 'other.test'" in str(caught.value)


@each_scheme
@each_proxy_scheme
def test_a_cancel_hangs_up_through_a_proxy(serve, scheme, proxy_scheme):
    proxy = serve(proxy_scheme, behind=(server := serve(scheme)))
    server.status, fire = None, FakeFire()
    with through(proxy.url, server.url) as work:
        attempt = start_attempt(work, fire)
        server.seen.get(timeout=30)
        fire.cancel()
        assert "was stopped" in str(attempt.exception(30))


@each_scheme
def test_a_proxy_that_refuses_cannot_make_its_login_show(serve, server, scheme):
    proxy, fire = serve(behind=server), FakeFire()
    proxy.status, proxy.body = 407, f"alice hunter@22 hunter%4022 {LOGIN}".encode()
    with through(proxy.url, f"{scheme}://billing.test") as work:
        failure = start_attempt(work, fire).exception(30)
    assert "407" in str(failure)
    assert failure.retryable == (scheme == "https")
    assert not any(part in f"{failure} {fire.output}" for part in ("alice", "hunter", LOGIN[6:]))


def test_a_proxy_that_is_down_is_retried_and_never_bypassed(server):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with through(f"http://127.0.0.1:{unused.getsockname()[1]}", server.url) as work:
            failure = start_attempt(work, FakeFire()).exception(30)
    assert failure.retryable
    assert "through its proxy failed" in str(failure)
    assert server.seen.empty()


def test_a_variable_is_used_only_when_named(serve, server, monkeypatch):
    proxy = serve(behind=server)
    monkeypatch.setenv("http_proxy", proxy.url)
    for requests, named in enumerate([None, Env("http_proxy")]):
        with closing(HttpWork("A", "post", server.url, proxy=named)) as work:
            work.run(FakeFire(), {})
        assert proxy.seen.qsize() == requests


@pytest.mark.parametrize(
    ("value", "message"), [("", "reads PROXY from"), ("me:hunter22@host", "no usable proxy")]
)
def test_an_unusable_variable_is_a_refusal(server, monkeypatch, value, message):
    monkeypatch.setenv("PROXY", value)
    refusal = str(HttpWork("A", "post", server.url, proxy=Env("PROXY")).refusal())
    assert message in refusal
    assert "hunter22" not in refusal
