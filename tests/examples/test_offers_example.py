import subprocess
import sys
from contextlib import contextmanager
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from tests.support.fires import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "offers"

HANG_BEFORE_COMMITTING = """
import threading
def release_and_hang(db, release=offers.release_seat):
    release(db)
    print("released", flush=True)
    threading.Event().wait()
offers.release_seat = release_and_hang
"""


@pytest.fixture
def offers(tmp_path, monkeypatch):
    monkeypatch.setenv("OFFERS_DB", str(tmp_path / "offers.db"))
    monkeypatch.setenv("OFFERS_HOLD_SECONDS", "3600")
    module = module_from_spec(spec_from_file_location("offers", EXAMPLE / "offers.py"))
    module.__loader__.exec_module(module)
    return module


@pytest.fixture
def client(offers):
    with TestClient(offers.web) as client:
        yield client


@contextmanager
def runner(preparation=""):
    """A runner that ends by kill -9."""
    program = f"import offers\n{preparation}\noffers.app.run(lease='3s')"
    argv = [sys.executable, "-B", "-c", program]
    with subprocess.Popen(argv, cwd=EXAMPLE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_accepting_an_offer_cancels_its_timer(offers, client):
    client.post("/offers")
    assert offers.app.pending_count("offer:1") == 1
    assert [client.post("/offers/1/accept").status_code for _ in range(2)] == [200, 410]
    assert client.get("/").json() == {"seats": 99, "offers": {"1": "accepted"}}
    assert offers.app.pending_count() == 0


def test_an_offer_that_is_rolled_back_leaves_no_timer(offers, client):
    with offers.transaction() as db:
        db.execute("UPDATE stock SET seats = 0")
    assert client.post("/offers").status_code == 409
    assert (client.get("/").json()["offers"], list(offers.app.firings())) == ({}, [])


def test_an_offer_expires_exactly_once_though_its_runner_is_killed_half_way(offers, client):
    offers.HOLD_SECONDS = 0
    client.post("/offers")
    with runner(HANG_BEFORE_COMMITTING) as doomed:
        assert doomed.stdout.readline() == "released\n"
    assert client.get("/").json() == {"seats": 99, "offers": {"1": "open"}}
    assert client.post("/offers/1/accept").status_code == 410
    with runner():
        eventually(lambda: list(offers.app.firings(status="completed")), 60)
    assert client.get("/").json() == {"seats": 100, "offers": {"1": "expired"}}
