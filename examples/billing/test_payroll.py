import billing
import payroll
import pytest

from duetime.testing import Simulation


@pytest.fixture
def sim(tmp_path, monkeypatch):
    monkeypatch.setenv("BILLING_DB", str(tmp_path / "billing.db"))
    billing.create_tables()
    with Simulation(payroll.app, start="2026-01-01T00:00:00Z") as sim:
        yield sim


def paydays():
    with billing.database() as db:
        return [day[5:] for (day,) in db.execute("SELECT payday FROM pay_runs ORDER BY payday")]


def test_a_year_has_twelve_paydays_and_none_is_a_day_off(sim):
    sim.advance("365d")
    assert paydays() == [
        "01-23",  # The 25th is a Sunday.
        "02-25",
        "03-25",
        "04-24",  # A Saturday.
        "05-22",  # Memorial Day, after a weekend.
        "06-25",
        "07-24",  # A Saturday.
        "08-25",
        "09-25",
        "10-23",  # A Sunday.
        "11-25",
        "12-23",  # Christmas Day, and the office is closed on the 24th.
    ]


def test_a_payday_in_an_outage_is_paid_afterwards(sim):
    sim.advance("20d")
    sim.outage("7d")
    sim.advance("1h")
    assert paydays() == ["01-23"]


def test_why_names_the_holiday(sim):
    answer = payroll.app.why("run_payroll", at="2026-05-22T09:00:00-04:00")
    assert "moved from the 25th, Memorial Day" in answer.message
