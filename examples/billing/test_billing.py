from collections import Counter

import billing
import pytest

from duetime.testing import Simulation


@pytest.fixture
def sim(tmp_path, monkeypatch):
    """Starts two days before Berlin's clocks go back, and 02:30 comes twice."""
    monkeypatch.setenv("BILLING_DB", str(tmp_path / "billing.db"))
    billing.create_tables()
    with Simulation(billing.app, start="2026-10-23T12:00:00Z") as sim:
        sign_up("acme", "Europe/Berlin", sim)
        sign_up("zenith", "America/Santiago", sim)
        yield sim


def sql(statement, *values):
    with billing.database() as db:
        return db.execute(statement, values).fetchall()


def sign_up(id, zone, sim):
    sql("INSERT INTO customers VALUES (?, ?, 250, ?, true)", id, zone, sim.now.isoformat())


def days_billed(customer):
    rows = sql("SELECT day FROM charges WHERE customer = ? ORDER BY day", customer)
    return [int(day[-2:]) for (day,) in rows]


def test_each_day_is_billed_once_across_a_clock_change_and_an_outage(sim):
    sim.advance("3d")
    sim.outage("3d")
    sim.advance("1h")
    assert days_billed("acme") == days_billed("zenith") == [23, 24, 25, 26, 27, 28]


def test_a_customer_who_signs_up_during_an_outage_is_billed_from_then(sim):
    sim.advance("1d")
    sim.outage("1d")
    sign_up("newcomer", "Africa/Cairo", sim)
    sim.outage("3d")
    sim.advance("1h")
    assert days_billed("newcomer") == [25, 26, 27]


def test_a_customer_who_moves_is_billed_once_a_day(sim):
    for zone in ("Australia/Lord_Howe", "America/Los_Angeles", "Europe/Berlin"):
        sim.advance("2d")
        sql("UPDATE customers SET zone = ? WHERE id = 'acme'", zone)
    sim.advance("2d")
    assert days_billed("acme") == [23, 24, 25, 26, 27, 28, 29, 30]


def test_a_customer_who_leaves_is_billed_no_more(sim):
    sim.advance("2d")
    sql("UPDATE customers SET is_active = false WHERE id = 'acme'")
    sim.advance("2d")
    assert (days_billed("acme"), days_billed("zenith")) == ([23, 24], [23, 24, 25, 26])


def test_a_charge_whose_reply_is_lost_is_retried_and_taken_once(sim, monkeypatch):
    charge, keys = billing.charge, []

    def lose_the_first_reply(*arguments, idempotency_key):
        charge(*arguments, idempotency_key=idempotency_key)
        keys.append(idempotency_key)
        if len(keys) == 1:
            raise TimeoutError

    monkeypatch.setattr(billing, "charge", lose_the_first_reply)
    sim.advance("1d")
    bills = billing.app.firings(schedule="bill", status="completed")
    assert [firing.attempts for firing in bills] == [2, 1]
    assert days_billed("acme") == days_billed("zenith") == [23]


def test_the_summary_waits_for_the_last_zone(sim):
    sim.advance("15h")
    assert (days_billed("acme"), days_billed("zenith")) == ([23], [])
    assert sql("SELECT * FROM summaries") == []
    sim.advance("4h")
    assert sql("SELECT * FROM summaries") == [("2026-10-23", 2, 500)]


def test_the_summary_waits_until_a_dead_letter_is_retried(sim, monkeypatch):
    def refuse(*_, idempotency_key):
        raise ConnectionError

    sim.advance("15h")
    with monkeypatch.context() as patch:
        patch.setattr(billing, "charge", refuse)
        sim.advance("12h")
    assert sql("SELECT * FROM summaries") == []
    [dead] = billing.app.firings(status="dead")
    billing.app.retry(dead.id)
    sim.advance("1m")
    assert sql("SELECT * FROM summaries") == [("2026-10-23", 2, 500)]


def test_a_catch_up_keeps_to_the_rate_of_the_provider(sim, monkeypatch):
    seconds = []
    monkeypatch.setattr(
        billing, "charge", lambda *_, **__: seconds.append(int(sim.now.timestamp()))
    )
    for number in range(118):
        sign_up(f"customer{number}", "Europe/Berlin", sim)
    sim.outage("1d")  # Stagger is no help now: all are overdue at once.
    sim.advance("1h")
    assert len(seconds) == 120
    assert max(Counter(seconds).values()) == 50


def test_a_stale_refresh_gives_way_to_the_next(sim, monkeypatch):
    refresh_total, refreshed = billing.refresh_total, []

    def stall_at_first(customer):
        refreshed.append(customer)
        if len(refreshed) == 1:
            sim.sleep("6h5s")
        refresh_total(customer)

    monkeypatch.setattr(billing, "refresh_total", stall_at_first)
    sim.advance("12h1m")
    refreshes = billing.app.firings(schedule="refresh_totals")
    assert sorted(firing.status for firing in refreshes) == ["cancelled", "completed"]
    assert refreshed == ["acme", "acme", "zenith"]
    assert sql("SELECT * FROM totals ORDER BY customer") == [("acme", 0), ("zenith", 0)]
