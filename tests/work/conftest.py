"""What gateways talk to: an HTTP server, and a Celery worker with its broker."""

import json
import os
import queue
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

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
        self.send_response(server.status)
        for name, value in {"Content-Length": len(server.body), **server.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(server.body)

    do_POST = do_GET = answer  # noqa: N815

    def handle(self):
        # The client hangs up on a body that is longer than it reads.
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.hung_up = queue.Queue(), threading.Event()
        server.status, server.headers, server.body = 200, {}, b"ok"
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
