import logging
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from types import SimpleNamespace

from duetime import App
from duetime.model.kept import Kept
from duetime.testing import Simulation
from duetime.work import keeping

log = logging.getLogger("shop")


def test_a_record_over_the_limit_keeps_its_end_where_the_error_is():
    app = App()

    @app.schedule("@reboot", keep_logs=True)
    def chatty():
        log.warning("first")
        log.error("x" * keeping.LONGEST_LOGS, exc_info=ValueError("no card"))

    with Simulation(app) as sim:
        sim.advance(0)
        [firing] = app.firings()
    note, _, kept = firing.logs.partition("\n")
    assert note == "[1 earlier left out]"
    assert kept.startswith("…xxx") and kept.endswith("ValueError: no card")
    assert len(kept) <= keeping.LONGEST_LOGS


def test_an_attempt_that_starts_beside_the_very_first_loses_no_record(monkeypatch):
    before, install = logging.getLogRecordFactory(), logging.setLogRecordFactory
    is_installing, may_install = threading.Event(), threading.Event()

    def install_slowly(factory):
        is_installing.set()
        may_install.wait(30)
        install(factory)

    def attempt():
        fire = SimpleNamespace(kept=Kept(wants_result=False, wants_logs=True))
        with keeping.keeping_logs(fire):
            log.warning("hello")
        return fire.kept.logs

    monkeypatch.setattr(keeping, "_is_watching", False)
    monkeypatch.setattr(logging, "setLogRecordFactory", install_slowly)
    install(logging.LogRecord)
    try:
        with ThreadPoolExecutor() as pool:
            first = pool.submit(attempt)
            assert is_installing.wait(30)
            second = pool.submit(attempt)
            wait([second], timeout=0.05)  # Its chance to run ahead.
            may_install.set()
    finally:
        install(before)
    assert [each.result().count("hello") for each in (first, second)] == [1, 1]
