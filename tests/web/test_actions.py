import pytest
from starlette.authentication import SimpleUser

from duetime.web import dashboard
from tests.support.browsing import client_of, visit, words

DEAD = "export@20260101T010000"


def done_from_the_web(app):
    return sorted(entry.kind for entry in app.ledger() if entry.actor == "web@127.0.0.1")


@pytest.mark.parametrize(
    "address",
    [
        "fire?name=poll&extra=true",
        "pause?name=poll",
        "resume?name=poll",
        f"retry?id={DEAD}",
        f"cancel?id={DEAD}",
        "retry-all?schedule=export",
    ],
)
def test_a_get_only_asks(shop, sim, address):
    client = visit(shop)
    assert 'method="post"' in client.get(f"/{address}").text
    assert client.get(f"/api/{address}").status_code == 405
    assert done_from_the_web(shop) == []


def test_firing_queues_the_work_for_a_runner(shop, sim):
    page = visit(shop).post("/fire", data={"name": "poll", "extra": "true", "at": ""})
    assert "waits for a runner" in page.text
    (firing,) = shop.firings("poll", status="pending")
    assert page.url.params["id"] == firing.id
    sim.advance("1s")
    assert firing.id in [each.id for each in shop.firings("poll", status="completed")]
    assert done_from_the_web(shop) == ["fired"]


def test_firing_a_claimed_instant_asks_again_with_the_reason(shop, sim):
    page = visit(shop).post("/fire", data={"name": "poll"})
    assert page.status_code == 409
    assert "already claimed" in words(page)
    assert "One more firing, now" in words(page)


def test_firing_takes_an_instant_and_a_target(shop, sim):
    request = {"name": "bill", "at": "2026-01-02T02:00:00Z", "target": "t1"}
    answer = visit(shop).post("/api/fire", json=request).json()
    assert [firing["id"] for firing in answer["firings"]] == ["bill@20260102T020000/t1"]


@pytest.mark.parametrize(("catch_up", "firings"), [(True, 4), (False, 3)])
def test_pausing_and_resuming(shop, sim, catch_up, firings):
    client = visit(shop)
    page = client.post("/pause", data={"name": "poll", "reason": "à midi"})
    assert "Paused by web@127.0.0.1 now : à midi" in words(page)
    sim.advance("1h")
    assert client.post("/api/resume", json={"name": "poll", "catch_up": catch_up}).json()["changed"]
    sim.advance("1s")
    assert len(list(shop.firings("poll"))) == firings
    assert {"paused", "resumed"} <= set(done_from_the_web(shop))


def test_the_ledger_names_a_user_whom_the_host_application_knows(shop, sim):
    pages = dashboard(shop)

    async def host(scope, receive, send):
        await pages(scope | {"user": SimpleUser("on-call")}, receive, send)

    client_of(host).post("/api/pause", json={"name": "poll"})
    assert "on-call (web@127.0.0.1)" in [entry.actor for entry in shop.ledger()]


def test_retrying_and_cancelling(shop, sim):
    client = visit(shop)
    assert client.post("/api/retry", json={"id": DEAD}).json()["firing"]["status"] == "pending"
    assert client.post("/api/cancel", json={"id": DEAD}).json()["firing"]["status"] == "cancelled"
    assert "already cancelled" in words(client.post("/cancel", data={"id": DEAD}))
    assert "No dead letters" in words(client.post("/retry-all", data={"schedule": "bill"}))
    assert done_from_the_web(shop) == ["cancelled", "retried", "retried"]


@pytest.mark.parametrize(
    ("body", "status", "says"),
    [
        ('{"name": "bill", "extra": true, "tenant": "t1"}', 400, "'tenant' is unknown"),
        ('{"name": "bill", "extra": true, "target": ""}', 400, "1 to 200 characters"),
        ('{"name": "poll", "extra": "yes"}', 400, "true or false"),
        ('{"name": "\\ud800"}', 400, "cannot be stored"),
        ('["poll"]', 400, "JSON object"),
        ("[" * 50_000, 400, "JSON object"),
        (" " * 70_000, 413, "64 KiB"),
    ],
    ids=["misspelt", "blank", "flag", "surrogate", "list", "deep", "large"],
)
def test_a_bad_request_does_nothing(shop, sim, body, status, says):
    headers = {"content-type": "application/json"}
    answer = visit(shop).post("/api/fire", content=body, headers=headers)
    assert (answer.status_code, done_from_the_web(shop)) == (status, [])
    assert says in answer.json()["error"]
