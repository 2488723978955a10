import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from celery import Celery
from celery.beat import BeatLazyFunc

from duetime.model.secrets import Env
from duetime.model.work import WorkFailed
from duetime.work.celery import BeatWork, CeleryWork
from tests.support.fires import FakeFire, eventually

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


@pytest.fixture(scope="module")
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


def test_a_worker_gets_the_inputs_under_the_firings_id(fleet, monkeypatch):
    monkeypatch.setenv("BROKER_URL", fleet.url)
    monkeypatch.setenv("CELERY_BROKER_URL", "memory://")
    work, fire = CeleryWork("Digest", "mail.send_digest", Env("BROKER_URL"), "mail"), FakeFire("a")
    assert work.refusal() is None
    work.run(fire, {"day": fire.at})
    work.close()
    assert fleet.received(fire) == [[], {"day": "2026-03-29T01:00:00Z"}, "mail"]


def test_a_beat_entry_keeps_its_arguments_and_its_apps_routes(fleet):
    with Celery(broker=fleet.url, set_as_current=False) as app:
        app.conf.task_routes = {"mail.*": {"queue": "mail"}}
        fire = FakeFire("b")
        kwargs = {"n": BeatLazyFunc(lambda: 7)}
        BeatWork("digest", app, "mail.send_digest", (1, "two"), kwargs, {}).run(fire, {})
    assert fleet.received(fire) == [[1, "two"], {"n": 7}, "mail"]


def test_a_broker_that_is_down_fails_the_attempt_without_showing_its_password():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"redis://:hunter22@127.0.0.1:{unused.getsockname()[1]}/0"
        with pytest.raises(WorkFailed, match="send_digest was not sent") as caught:
            CeleryWork("Digest", "mail.send_digest", url).run(FakeFire(), {})
    assert caught.value.retryable
    assert "hunter22" not in str(caught.value)


def test_what_would_stop_every_attempt_is_a_refusal(monkeypatch):
    assert "reads NEVER_SET" in str(CeleryWork("A", "t", Env("NEVER_SET")).refusal())
    assert "cannot use its broker" in str(CeleryWork("A", "t", "pigeon://loft").refusal())
    monkeypatch.setitem(sys.modules, "celery", None)
    assert "duetime[celery]" in str(CeleryWork("A", "t", "memory://").refusal())
