"""The service under a fake clock. TEST_DATABASE_URL names a database that may be emptied."""

import os
import tempfile

os.environ["DATABASE_URL"] = os.environ.get(
    "TEST_DATABASE_URL", f"sqlite+aiosqlite:///{tempfile.mkdtemp()}/test.db"
)

import httpx
import payments
import pytest
from jobs import app
from models import DATABASE_URL, engine
from service import api
from sqlalchemy import MetaData, event
from sqlalchemy.orm import Session

from duetime.testing import Simulation

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
async def sim():
    async with engine.begin() as connection:
        await connection.run_sync((tables := MetaData()).reflect)
        await connection.run_sync(tables.drop_all)
    payments.charges.clear()
    async with Simulation(app, "2026-03-01T12:00:00Z", db=DATABASE_URL) as sim:
        yield sim


@pytest.fixture
async def client(sim):
    transport = httpx.ASGITransport(api)
    async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
        yield client


async def sign_up(client, name, card="good", **more):
    return await client.post(
        "/customers", json={"name": name, "card": card, "trial_days": 0} | more
    )


async def days_billed(client, name):
    return [each["day"][5:] for each in (await client.get(f"/customers/{name}/invoices")).json()]


async def set_report_time(client, name, cadence, **more):
    return await client.put(f"/customers/{name}/report-time", json={"cadence": cadence} | more)


async def reported_at(client, name):
    return [each["at"][5:] for each in (await client.get(f"/customers/{name}/reports")).json()]


def lose_the_next_commit():
    @event.listens_for(Session, "before_commit", once=True)
    def lose_the_connection(session):
        raise ConnectionError


async def test_each_local_day_after_the_trial_is_billed_once_through_an_outage(sim, client):
    await sign_up(client, "acme", tz="Asia/Tokyo", trial_days=2)
    await sim.aio.advance("3d")
    await sim.aio.outage("2d")
    await sim.aio.advance("1h")
    assert await days_billed(client, "acme") == ["03-04", "03-05", "03-06"]
    assert {each.reason for each in await app.aio.firings(status="skipped")} == {"still on trial"}


async def test_a_refused_sign_up_leaves_no_timer(client):
    assert [(await sign_up(client, "acme")).status_code for _ in range(2)] == [201, 409]
    assert await app.aio.pending_count("tenant:acme") == 1


async def test_a_commit_that_fails_is_retried_and_charges_once(sim, client):
    await sign_up(client, "acme", trial_days=1)
    await sim.aio.advance("1d")
    lose_the_next_commit()
    await sim.aio.advance("1d")
    [firing] = await app.aio.firings("bill", status="completed")
    assert (firing.attempts, firing.result) == (2, {"receipt": "r1"})
    assert await days_billed(client, "acme") == ["03-03"]


async def test_the_dashboard_says_why_a_customer_was_not_billed(sim, client):
    await sign_up(client, "broke", card="declined")
    await sign_up(client, "unlucky", card="busy")
    await sim.aio.advance("14h40m")
    page = await client.get("/scheduler/ledger")
    assert "card declined" in page.text and "the provider is busy" in page.text
    assert not payments.charges


async def test_a_customer_sets_their_reports_time_and_then_moves(sim, client):
    await sign_up(client, "acme", tz="Asia/Tokyo")
    answer = (await set_report_time(client, "acme", "weekdays at 9")).json()
    assert "09:00" in answer["words"] and "Asia/Tokyo" in answer["words"]
    assert answer["next"] == [f"2026-03-0{day}T09:00:00+09:00" for day in (2, 3, 4)]
    await sim.aio.advance("1d")
    await set_report_time(client, "acme", "daily at 18:30", tz="Europe/Berlin")
    await sim.aio.advance("1d")
    assert await reported_at(client, "acme") == ["03-02T09:00:00+09:00", "03-02T18:30:00+01:00"]


async def test_a_bad_time_is_refused_in_one_line_and_changes_nothing(client):
    await sign_up(client, "acme")
    for cadence, tz, reason in [
        ("every minute", None, "too often"),
        ("whenever", None, "whenever"),
        ("daily", "Mars/Olympus", "Mars/Olympus"),
    ]:
        refused = await set_report_time(client, "acme", cadence, tz=tz)
        [line] = refused.json()["detail"].splitlines()
        assert refused.status_code == 422 and reason in line
    assert (await set_report_time(client, "nobody", "daily")).status_code == 404
    assert await app.aio.recurrences.get("send_report", "acme") is None


async def test_a_request_that_fails_to_commit_sets_no_time(client):
    await sign_up(client, "acme")
    lose_the_next_commit()
    with pytest.raises(ConnectionError):
        await set_report_time(client, "acme", "daily")
    assert await app.aio.recurrences.get("send_report", "acme") is None


async def test_a_report_whose_commit_fails_is_retried_and_sent_once(sim, client):
    await sign_up(client, "acme", trial_days=1)
    await set_report_time(client, "acme", "daily at 13:00")
    lose_the_next_commit()
    await sim.aio.advance("2h")
    [firing] = await app.aio.firings("send_report", status="completed")
    assert firing.attempts == 2
    assert await reported_at(client, "acme") == ["03-01T13:00:00+00:00"]
