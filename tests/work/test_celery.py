import socket
import sys

import pytest
from celery import Celery
from celery.beat import BeatLazyFunc

from duetime.model.secrets import Env
from duetime.model.work import WorkFailed
from duetime.work.celery import BeatWork, CeleryWork
from tests.support.fires import FakeFire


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
    assert ".[celery]" in str(CeleryWork("A", "t", "memory://").refusal())
