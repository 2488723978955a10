import socket
import sys

import pytest
from celery import Celery
from celery.beat import BeatLazyFunc

from duetime.model.secrets import Env
from duetime.model.work import WorkFailed
from duetime.work.celery import _TRANSPORT_OPTIONS, BeatWork, CeleryWork
from tests.support.fires import FakeFire, start_attempt


def test_a_worker_gets_the_inputs_under_the_firings_id(fleet, monkeypatch):
    monkeypatch.setenv("BROKER_URL", fleet.url)
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_WRITE_URL", "CELERY_BROKER_READ_URL"):
        monkeypatch.setenv(name, "memory://")
    monkeypatch.setenv("CELERY_RESULT_BACKEND", "pigeon://loft")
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


@pytest.mark.parametrize(("declared", "used"), [(None, "mail"), ("celery", "celery")])
def test_a_config_module_fills_in_only_what_is_not_declared(
    fleet, tmp_path, monkeypatch, declared, used
):
    (tmp_path / "fleet_config.py").write_text(
        "broker_write_url = 'memory://'\nbroker_transport = 'memory'\n"
        "result_backend = 'pigeon://loft'\ntask_routes = {'mail.*': {'queue': 'mail'}}"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("CELERY_CONFIG_MODULE", "fleet_config")
    fire = FakeFire(f"configured-{used}")
    CeleryWork("Digest", "mail.send_digest", fleet.url, declared).run(fire, {})
    assert fleet.received(fire) == [[], {}, used]


@pytest.mark.parametrize("scheme", ["redis", "amqp"])
@pytest.mark.parametrize("sender", ["gateway", "beat", "beat with its own limits"])
def test_a_silent_broker_fails_the_attempt(monkeypatch, scheme, sender):
    limits = {key: 0.1 for key in _TRANSPORT_OPTIONS if key.endswith("_timeout")}
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        url = f"{scheme}://{address}"
        app = Celery(broker=url, backend=f"redis://{address}", set_as_current=False)
        app.conf.broker_connection_timeout = 0.1
        if sender == "beat with its own limits":
            app.conf.broker_transport_options = limits
        else:
            monkeypatch.setattr(
                "duetime.work.celery._TRANSPORT_OPTIONS", _TRANSPORT_OPTIONS | limits
            )
        work = (
            CeleryWork("A", "t", url)
            if sender == "gateway"
            else BeatWork("A", app, "t", (), {}, {})
        )
        assert "t was not sent" in str(start_attempt(work, FakeFire()).exception(30))


def test_an_eager_app_needs_no_broker():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url, calls = f"redis://127.0.0.1:{unused.getsockname()[1]}", []
        app = Celery(broker=url, task_always_eager=True, set_as_current=False)

        @app.task(name="t", shared=False)
        def record(n):
            calls.append(n)

        BeatWork("A", app, "t", (1,), {}, {}).run(FakeFire(), {})
    assert calls == [1]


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
