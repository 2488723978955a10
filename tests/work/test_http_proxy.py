import os
import shutil
import ssl
import subprocess
from urllib.parse import urlsplit

import pytest

from duetime.work.http import HttpWork
from duetime.work.http_route import proxy_for
from tests.support.fires import FakeFire
from tests.work.test_http import call, failure_of

LOGIN = "Basic bWU6aHVudGVyQDIy"


@pytest.fixture(autouse=True)
def _no_outside_proxy(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def proxy(server, monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.setenv(name, server.url.replace("//", "//me:hunter%4022@"))
    return server


@pytest.fixture
def tls_proxy(proxy, tmp_path, monkeypatch):
    """At the end of its tunnels is a trusted certificate for billing.test."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    make = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key"
        " -out cert -subj /CN=billing.test -addext subjectAltName=DNS:billing.test"
    )
    subprocess.run(make.split(), cwd=tmp_path, check=True, capture_output=True)
    proxy.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    proxy.tls.load_cert_chain(tmp_path / "cert", tmp_path / "key")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    return proxy


def test_plain_http_is_handed_to_the_proxy_by_its_whole_url(proxy):
    call("http://you:sesame@bücher.test:8080/charge?a=1")
    request = proxy.seen.get_nowait()
    assert request.path == "http://xn--bcher-kva.test:8080/charge?a=1"
    assert request.headers["Host"] == "xn--bcher-kva.test:8080"
    assert request.headers["Proxy-Authorization"] == LOGIN
    assert request.headers["Authorization"] == "Basic eW91OnNlc2FtZQ=="


def test_https_is_tunnelled_and_each_login_goes_only_to_its_owner(tls_proxy):
    call("https://you:sesame@billing.test/charge")
    connect, request = tls_proxy.seen.get_nowait(), tls_proxy.seen.get_nowait()
    assert (connect.path, connect.headers["Proxy-Authorization"]) == ("billing.test:443", LOGIN)
    assert (request.path, request.headers["Host"]) == ("/charge", "billing.test")
    assert "Authorization" not in connect.headers
    assert "Proxy-Authorization" not in request.headers


def test_the_certificate_behind_a_tunnel_is_checked(tls_proxy):
    assert "certificate verify failed" in str(failure_of("https://other.test/"))


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_proxys_refusal_names_the_variable_and_shows_no_password(proxy, scheme):
    proxy.status, proxy.body = 407, f"hunter@22 hunter%4022 {LOGIN}".encode()
    fire = FakeFire()
    shown = f"{failure_of(f'{scheme}://billing.test/', fire=fire)} {fire.output}"
    assert f"through {scheme.upper()}_PROXY" in shown and "407" in shown
    assert "hunter" not in shown and LOGIN.split()[1] not in shown


def test_loopback_is_reached_directly(proxy):
    call(f"{proxy.url}/charge")
    request = proxy.seen.get_nowait()
    assert request.path == "/charge" and "Proxy-Authorization" not in request.headers


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_direct"),
    [
        ("http://localhost:1", "", True),
        ("http://[::1]", "", True),
        ("http://billing.test", "", False),
        ("http://billing.test", "*", True),
        ("http://eu.billing.test", "other.test, Billing.test", True),
        ("http://billing.test", ".billing.test", True),
        ("http://rebilling.test", "billing.test", False),
        ("https://billing.test", "billing.test:443", True),
        ("http://billing.test", "billing.test:443", False),
        ("http://192.0.2.7", "192.0.2.0/24", True),
        ("http://192.0.2.7", "192.0.2.8,2001:db8::/32", False),
    ],
)
def test_which_hosts_pass_the_proxy_by(monkeypatch, url, no_proxy, is_direct):
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, "proxy.test:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(urlsplit(url)) == (None if is_direct else urlsplit("http://proxy.test:3128"))


@pytest.mark.parametrize(
    "value", ["socks5://me:hunter22@p.test", "http://me:22/hunter@p.test", "me:hunter22@p.test:x"]
)
def test_an_unusable_proxy_is_a_refusal_that_does_not_quote_it(monkeypatch, value):
    monkeypatch.setenv("HTTPS_PROXY", value)
    refusal = str(HttpWork("A", "post", "https://billing.test").refusal())
    assert "HTTPS_PROXY is not a proxy" in refusal and "hunter" not in refusal
    assert HttpWork("A", "post", "http://billing.test").refusal() is None
