"""What gateways talk to: an HTTP server, a proxy, and a Celery worker with its broker."""

import json
import os
import queue
import select
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.support.fires import eventually

TASKS = """
import json, pathlib
from celery import Celery

app = Celery("fleet")

@app.task(bind=True, name="mail.send_digest")
def send_digest(self, *args, **kwargs):
    queue = self.request.delivery_info["routing_key"]
    pathlib.Path("partial").write_text(json.dumps([args, kwargs, queue]))
    pathlib.Path("partial").rename(self.request.id)
"""


@contextmanager
def running(*argv, cwd):
    with subprocess.Popen(argv, cwd=cwd, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def accepts_connections(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """A real Redis, and a real worker that writes each task it gets to a file named by its id."""
    if not shutil.which("redis-server"):
        give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        give_up("needs redis-server: apt install redis-server, or brew install redis")
    folder = tmp_path_factory.mktemp("fleet")
    (folder / "fleet.py").write_text(TASKS)
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    url = f"redis://:hunter22@127.0.0.1:{port}/0"
    redis = f"redis-server --bind 127.0.0.1 --port {port} --requirepass hunter22"
    worker = f"-m celery -A fleet -b {url} worker -P solo -Q celery,mail --without-mingle"

    def received(fire):
        eventually((folder / fire.id).exists, 90)
        return json.loads((folder / fire.id).read_text())

    with running(*redis.split(), cwd=folder):
        eventually(lambda: accepts_connections(port))
        with running(sys.executable, *worker.split(), cwd=folder):
            yield SimpleNamespace(url=url, received=received)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self):
        server = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.seen.put(
            SimpleNamespace(
                path=self.path, headers=self.headers, body=body, port=self.client_address[1]
            )
        )
        if server.status is None:
            self.close_connection = not self.rfile.read(1)
            server.hung_up.set()
            return
        for status in server.interim:
            self.send_response_only(status)
            self.send_header("Link", "</style.css>; rel=preload")
            self.end_headers()
        self.send_response(server.status)
        for name, value in {"Content-Length": len(server.body), **server.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(server.body)

    do_POST = do_GET = answer  # noqa: N815

    def handle(self):
        # The client hangs up on a body that is longer than it reads.
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def log_message(self, *_):
        pass


class ProxyHandler(Handler):
    """It reaches only `server.behind`, whatever host is asked for. Any status but 200 refuses."""

    def relay(self):
        self.close_connection = True
        if self.server.status != 200:
            return self.answer()
        self.server.seen.put(
            SimpleNamespace(line=f"{self.command} {self.path}", headers=self.headers)
        )
        with socket.create_connection(self.server.behind.server_address) as far:
            if self.command == "CONNECT":
                self.send_response(200)
                self.end_headers()
            else:
                kept = [f"{k}: {v}" for k, v in self.headers.items() if not k.startswith("Proxy-")]
                head = [f"POST {urlsplit(self.path).path} HTTP/1.1", *kept, "", ""]
                body = self.rfile.read(int(self.headers["Content-Length"]))
                far.sendall("\r\n".join(head).encode() + body)
            other = {far: self.connection, self.connection: far}
            while True:
                for end in select.select(other, [], [])[0]:
                    if not (data := end.recv(1 << 16)):
                        return None
                    other[end].sendall(data)

    do_POST = do_CONNECT = relay  # noqa: N815


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A key, and its certificate for 127.0.0.1 and billing.test, in one file."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key -out certificate"
        " -addext subjectAltName=IP:127.0.0.1,DNS:billing.test"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    both = folder / "both.pem"
    both.write_text((folder / "key").read_text() + (folder / "certificate").read_text())
    return both


@pytest.fixture
def serve(request, monkeypatch):
    """Starts a server, or a proxy to the one `behind` it."""

    def start(scheme="http", behind=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler if behind else Handler)
        stack.enter_context(server)
        if scheme == "https":
            certificate = request.getfixturevalue("certificate")
            monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate)
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.seen, server.hung_up, server.behind = queue.Queue(), threading.Event(), behind
        server.interim, server.status, server.headers, server.body = [], 200, {}, b"ok"
        server.url = f"{scheme}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        return server

    with ExitStack() as stack:
        yield start


@pytest.fixture
def server(serve):
    return serve()
