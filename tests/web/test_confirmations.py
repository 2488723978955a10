from concurrent.futures import ThreadPoolExecutor

import pytest

from duetime import App, Target
from duetime.operations.actions import by_hand, firings
from duetime.testing import Simulation
from tests.support.billing import Billing, fan_out, in_zones
from tests.support.browsing import visit, words
from tests.support.confirming import fail_transaction, form_on

DEAD = "export@20260101T010000"
ONCE = "sent more than once, and took effect once"


def kinds(app):
    return sorted(entry.kind for entry in app.ledger() if entry.actor == "web@127.0.0.1")


def pending(app, name):
    return list(app.firings(name, status="pending"))


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(by_hand, "LARGEST_BATCH", 3)
    monkeypatch.setattr(firings, "_PAGE", 3)


def test_dashboards_that_race_with_one_confirmation_fire_once(db, small_pages):
    apps = [App(db=db) for _ in range(4)]  # They share nothing but the database.
    for app in apps:
        app.schedule("every day", name="bill", scope="per_tenant")(lambda: None)
    apps[0].tenants.add_many(Target(f"t{n}") for n in range(20))
    form = form_on(visit(apps[0]).get("/fire?name=bill"), extra="true")
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(lambda app: visit(app).post("/fire", data=form), apps))
    assert all("ueued 20 firings" in page.text for page in pages)
    assert sum(ONCE in page.text for page in pages) == 3
    assert (len(pending(apps[0], "bill")), kinds(apps[0])) == (20, ["fired"])
    for app in apps:
        app._context.store.close()


def test_no_action_is_done_again_when_its_confirmation_comes_late(shop, sqlite_url):
    shop.schedule(name="send", scope="per_recurrence")(lambda: None)
    recurrences, key = shop.recurrences, ("send", "k")
    with Simulation(shop, db=sqlite_url) as sim:
        recurrences.put(*key, "every day")
        sim.advance("90m")
        client = visit(shop)
        for address, undo in [
            ("pause?name=poll", lambda: shop.resume("poll")),
            ("pause-recurrence?name=send&key=k", lambda: recurrences.resume(*key)),
            ("remove-recurrence?name=send&key=k", lambda: recurrences.put(*key, "every day")),
            (f"retry?id={DEAD}", lambda: sim.advance("10m")),
            ("retry-all?schedule=export", lambda: sim.advance("10m")),
            (f"cancel?id={DEAD}", lambda: (shop.pause("poll"), recurrences.pause(*key))),
            ("resume?name=poll", lambda: shop.pause("poll")),
            ("resume-recurrence?name=send&key=k", lambda: recurrences.pause(*key)),
        ]:
            form, action = form_on(client.get(address)), address.partition("?")[0]
            before = len(kinds(shop))
            assert client.post(action, data=form).status_code == 200, action
            undo()
            assert ONCE in client.post(action, data=form).text, action
            assert len(kinds(shop)) == before + 1, action


def test_the_latest_instant_is_the_one_that_the_confirmation_named(shop, sqlite_url):
    with Simulation(shop, db=sqlite_url) as sim:
        sim.advance("1m")
        sim.outage("1h")
        client = visit(shop)
        page = client.get("/fire?name=poll")
        assert "Queues 1 firing, with the instant 2026-01-01 01:00" in words(page)
        sim.outage("1h")
        assert client.post("/fire", data=form_on(page)).url.params["id"] == "poll@20260101T010000Z"


def test_each_confirmation_counts_and_none_outlives_a_day(shop, sim):
    client = visit(shop)
    forms = [form_on(client.get("/fire?name=poll"), extra="true") for _ in range(3)]
    for form in forms[:2]:
        client.post("/fire", data=form)
    assert len(pending(shop, "poll")) == 2
    sim.outage("3d")
    page = client.post("/fire", data=forms[2])
    assert "over a day old" in words(page)
    assert client.post("/fire", data=forms[2] | {"confirmation": "1"}).status_code == 400
    client.post("/fire", data=form_on(page, extra="true"))
    assert len(pending(shop, "poll")) == 3
    with shop._context.store.read() as tx:
        assert (
            sum("confirmation" in n for n in tx.session.column("SELECT * FROM duetime_facts")) == 1
        )


@pytest.mark.parametrize(
    ("number", "after_commit", "says"),
    [
        (1, False, "did not take effect"),
        (1, True, "did not take effect"),
        (2, True, "it is not known"),
        (3, False, "had queued 3 firings"),
        (4, True, "it is not known"),
    ],
)
def test_a_fan_out_that_is_cut_short_says_so_and_is_finished_by_sending_it_again(
    shop, sim, small_pages, monkeypatch, number, after_commit, says
):
    client = visit(shop)
    form = form_on(client.get("/fire?name=bill"), extra="true")
    fail_transaction(monkeypatch, shop, number, after_commit=after_commit)
    page = client.post("/fire", data=form)
    assert (page.status_code, says in words(page)) == (503, True)
    assert "keeps trying" not in words(page)
    assert "ueued 8 firings" in client.post("/fire", data=form_on(page)).text
    assert (len(pending(shop, "bill")), kinds(shop)) == (8, ["fired"])


def test_retrying_all_again_passes_over_those_that_died_again(small_pages, monkeypatch):
    app = App()
    billing = fan_out(app)
    billing.fates = {f"t{n}": ValueError() for n in range(5)}
    with Simulation(app) as sim:
        app.tenants.add_many(map(Target, billing.fates))
        sim.advance("5h")
        client = visit(app)
        form = form_on(client.get("/retry-all?schedule=bill"))
        fail_transaction(monkeypatch, app, 2, after_commit=False)
        assert "only in part" in words(client.post("/retry-all", data=form))
        sim.advance("4h")
        assert "Queued 5 firings" in client.post("/retry-all", data=form).text
        assert len(pending(app, "bill")) == 2


def test_doubt_outlasts_a_second_sending_that_fails(shop, sim, monkeypatch):
    client = visit(shop)
    page = client.get("/pause?name=poll")
    for after_commit in (True, False, False):
        fail_transaction(monkeypatch, shop, 1, after_commit=after_commit)
        page = client.post("/pause", data=form_on(page))
        assert words(page).startswith("That may have taken effect")


def test_a_script_is_told_whether_its_action_took_effect(shop, sim, monkeypatch):
    fail_transaction(monkeypatch, shop, 1, after_commit=True)
    answer = visit(shop).post("/api/pause", json={"name": "poll"})
    assert (answer.status_code, answer.json()["effect"]) == (503, "unknown")


def test_a_claimed_fan_out_links_to_its_firings(shop, sim):
    client = visit(shop)
    page = client.get("/fire?name=bill")
    assert "each tenant that lacks it, out of 8" in words(page)
    page = client.post("/fire", data=form_on(page))
    assert "is already claimed, by a firing for each tenant" in words(page)
    assert "./why?name=bill&amp;at=2026-01-01T02:00:00Z" in page.text
    assert "lacks it" not in words(page)


def test_a_large_fan_out_is_estimated(shop, sim):
    shop.tenants.add_many(Target(f"more{n}") for n in range(2992))
    said = words(visit(shop).get("/fire?name=bill"))
    assert 2700 <= int(said.partition("each of about ")[2].split()[0].replace(",", "")) <= 3300


def test_counts_in_several_zones_and_of_followers(db):
    app = App()
    Billing(app, scope="per_tenant", tz="target", follower={"scope": "per_tenant"})
    with Simulation(app, db=db) as sim:
        in_zones(app)
        sim.advance("1m")
        client = visit(app)
        assert "each of 3 tenants, with its own zone" in words(client.get("/fire?name=bill"))
        in_tokyo = words(client.get("/fire?name=bill&at=2026-01-01T16:00:00Z"))
        assert "for 1 tenant, with the instant 2026-01-01 16:00" in in_tokyo
        app.pause("summarise")
        sim.advance("1d")
        assert "Runs 3 firings" in words(client.get("/resume?name=summarise"))
        app.pause("bill")
        sim.advance("36h")
        said = words(client.get("/resume?name=bill"))
        assert "Drops 1 to 2 instants, depending on the zone, each for 3 tenants" in said
        assert "then runs too: summarise" in said


def test_counts_of_recurrences_stop_short(shop):
    shop.schedule(name="send", scope="per_recurrence")(lambda: None)
    with Simulation(shop) as sim:
        for key in "ab":
            shop.recurrences.put("send", key, "every hour")
        sim.advance("1m")
        shop.recurrences.pause("send", "a")
        shop.pause("send")
        sim.outage("3h")
        client = visit(shop)
        assert "Runs 3 instants" in words(client.get("/resume-recurrence?name=send&key=a"))
        assert "Runs 3 instants" in words(client.get("/resume?name=send"))
        sim.outage("50d")
        page = client.get("/resume-recurrence?name=send&key=a")
        assert "Runs at least 1,000 instants" in words(page)


@pytest.mark.parametrize(("outcome", "is_skipped"), [("completed", True), ("finished", False)])
def test_cancelling_names_the_follower_that_it_skips(outcome, is_skipped):
    app = App()
    fan_out(app, follower={"after_outcome": outcome}).fates["t"] = ValueError()
    with Simulation(app) as sim:
        app.tenants.add("t")
        sim.advance("5h")
        client = visit(app)
        page = client.get("/cancel?id=bill@20260101T010000/t")
        assert ("summarise waits for it" in words(page)) == is_skipped
        client.post("/cancel", data=form_on(page))
        sim.advance("1m")
        assert [each.status == "skipped" for each in app.firings("summarise")] == [is_skipped]
