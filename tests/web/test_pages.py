import logging
import re
import socket
import sys
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from duetime import App, Skip, Target
from duetime.errors import UsageError
from duetime.testing import Simulation
from duetime.web import dashboard
from tests.support.browsing import HERE, LISTS, client_of, crawl, visit, words

DEAD = "export@20260101T010000"


def statuses(outcomes):
    return [outcome["status"] for outcome in outcomes]


def test_the_overview_has_readiness_cadences_outcomes_and_load(db, shop, sim):
    client = visit(shop)
    text, data = words(client.get("/")), client.get("/api/").json()
    assert text.startswith("Ready")
    assert "export has 1 dead letter" in text
    assert "Every day at 02:00" in text
    assert "33 in all" in text
    listed = {each["schedule"]["name"]: each for each in data["directory"]["items"]}
    assert statuses(listed["poll"]["recent"]) == ["completed"] * 3
    assert statuses(listed["bill"]["recent"]) == ["dead"]
    assert listed["poll"]["next_at"] == "2026-01-01T04:00:00Z"
    assert data["totals"] == {"runners": 1, "running": 0, "dead_letters": 2, "timers": 0}


def test_an_outage_shows_as_not_ready_and_then_as_dropped_instants(shop, sim):
    client = visit(shop)
    sim.outage("3h")
    assert words(client.get("/")).startswith("Not ready")
    assert "No runner is up" in words(client.get("/runners"))
    sim.advance("1m")
    recent = client.get("/api/schedule?name=poll").json()["recent"]
    assert statuses(recent) == ["completed"] * 3 + ["dropped", "completed"]
    assert "2 instants from 2026-01-01 04:00:00" in words(client.get("/ledger"))


def test_a_firing_shows_its_attempts_inputs_and_traceback(shop, sim):
    text = words(visit(shop).get("/firing", params={"id": DEAD}))
    assert text.index("Attempt 2") < text.index("Attempt 1")
    assert "Traceback (most recent call last)" in text
    assert "OSError: the disk is <b>full</b>" in text
    assert "2025-12-31T01:00:00Z" in text


def test_a_schedule_plots_duration_and_lateness(db):
    app = App()
    app.schedule("every hour", name="slow")(lambda fire: sim.sleep(60 * fire.at.hour))
    with Simulation(app, db=db) as sim:
        sim.advance("2h30m")
        sim.outage("35m")
        sim.advance("10m")
        client = visit(app)
        timings = client.get("/api/schedule?name=slow").json()["timings"]
        assert [(t["duration"], t["lateness"]) for t in timings] == [(60, 0), (120, 0), (180, 300)]
        assert "Duration median 2m, longest 3m" in words(client.get("/schedule?name=slow"))


def test_a_fan_out_shows_its_progress_and_then_its_counts(db, shop, sim):
    client = visit(shop)
    shop.tenants.add_many(Target(f"u{n}") for n in range(42))
    sim.advance("23h")
    midway = client.get("/api/schedule?name=bill").json()
    assert midway["progress"][0]["reached"] == pytest.approx(0.5, abs=0.1)
    assert "Fan-outs under way" in words(client.get("/schedule?name=bill"))
    sim.advance("1h")
    after = client.get("/api/schedule?name=bill").json()
    assert after["progress"] == []
    assert [each["counts"] for each in after["recent"]] == [
        {"completed": 7, "dead": 1},
        {"completed": 49, "dead": 1},
    ]
    assert "t3" in words(client.get("/why?name=bill")).partition("Not completed")[2]


def test_a_large_fan_out_is_counted_only_so_far_until_asked(db, shop, sim):
    client = visit(shop)
    shop.tenants.add_many(Target(f"u{n}") for n in range(1_200))
    shop.fire("bill", extra=True, detach=True)
    assert "1,000+ pending" in words(client.get("/schedule?name=bill"))
    assert "Count every target" in words(client.get("/why?name=bill"))
    assert "Not an instant" in words(client.get("/why?name=bill&at=2020-01-01T00:00:01Z"))
    assert "7 completed" in words(client.get("/why?name=bill&exact=true"))


def test_failures_hidden_behind_newer_ones_are_not_shown_as_success(db):
    app = App()

    @app.schedule("every hour", scope="per_tenant")
    def sync(fire):
        assert fire.at.hour == 1 and fire.target != "8"

    with Simulation(app, db=db) as sim:
        app.tenants.add_many(Target(str(n)) for n in range(110))
        sim.advance("2h")
        with app._context.store.transaction() as tx:  # As a release that kept no counts left it.
            tx.session.run("DELETE FROM duetime_occurrences")
        (listed,) = visit(app).get("/api/").json()["directory"]["items"]
        assert statuses(listed["recent"]) == ["uncounted", "dead"]


def pages_of(client, address, part, **params):
    """It also checks that each page leads back to the one before."""
    before = after = None
    while True:
        page = client.get(address, params=params | {"after": after}).json()[part]
        assert page["previous"] == before
        yield page["items"]
        before, after = after, page["after"]
        if not after:
            return


@pytest.mark.parametrize("status", [None, "pending"])
def test_paging_meets_each_firing_once(db, shop, sim, status):
    shop.tenants.add_many(Target(f"u{n}") for n in range(100))
    shop.fire("bill", extra=True, detach=True)
    pages = list(pages_of(visit(shop), "/api/firings", "firings", schedule="bill", status=status))
    assert len(pages) == 4
    expected = sorted(firing.id for firing in shop.firings("bill", status=status))
    assert sorted(firing["id"] for page in pages for firing in page) == expected


def test_paging_meets_each_use_cases_timers_and_each_ledger_entry_once(db, shop, sim):
    for n in range(36):
        shop.schedule_after("1h", f"job{n:02}")
        shop.pause("poll", reason=str(n))
        shop.resume("poll")
    client = visit(shop)
    piles = [pile for page in pages_of(client, "/api/timers", "piles") for pile in page]
    assert [pile["schedule"] for pile in piles] == [f"timer:job{n:02}" for n in range(36)]
    pages = list(pages_of(client, "/api/ledger", "entries", schedule="poll"))
    reasons = [each["detail"] for page in pages for each in page if each["kind"] == "paused"]
    assert (len(pages), reasons) == (3, [str(n) for n in reversed(range(36))])


def test_paging_recurrences_leads_back_across_schedules(db):
    app = App()
    for name in ("a", "b"):
        app.schedule(name=name, scope="per_recurrence")(lambda: None)
    with Simulation(app, db=db):
        for name, count in (("a", 70), ("b", 55)):
            for key in ("before", "last", *(f"k{n:02}" for n in range(count))):
                app.recurrences.put(name, key, "every day", owner="ann")
        for wanted, total in (({"key": "k"}, 125), ({"owner": "ann"}, 129)):
            pages = pages_of(visit(app), "/api/recurrences", "recurrences", **wanted)
            assert sum(map(len, pages)) == total


def test_running_and_queued_firings_are_listed(db):
    app = App()
    app.schedule("every minute", name="slow", on_overlap="queue")(lambda: sim.sleep("1h"))
    with Simulation(app, db=db) as sim:
        sim.advance("3m")
        client = visit(app)
        data = client.get("/api/runners").json()
        assert [(r["live"], r["schedules"], r["running"]) for r in data["runners"]] == [
            (True, 1, 1)
        ]
        assert [firing["id"] for firing in data["running"]] == ["slow@20260101T000100Z"]
        queued = client.get("/api/firings?schedule=slow&status=queued").json()["firings"]
        assert len(queued["items"]) == 2


def test_many_schedules_are_paged_and_searched(sqlite_url):
    app = App(db=sqlite_url)
    app.use_case(name="job")(lambda: None)
    source = Path(sqlite_url).with_name("many.sched")
    source.write_text(
        "".join(f"schedule S{n:03} {{ every day use_case job }}\n" for n in range(120))
    )
    app.load(source)

    def names(query):
        items = visit(app).get(f"/api/?{query}").json()["directory"]["items"]
        return [each["schedule"]["name"] for each in items]

    assert names("page=2") == [f"S{n:03}" for n in range(50, 100)]
    assert names("page=99") == [f"S{n}" for n in range(100, 120)]
    assert names("q=s11") == [f"S{n}" for n in range(110, 120)]
    assert "No name matches" in words(visit(app).get("/?q=%25"))


def test_every_link_works_under_a_prefix_and_text_stays_text(shop, sim):
    odd = "../a b/%41:@?#&<script>é"
    shop.schedule("every hour", name=odd, scope="per_tenant")(lambda fire: fire.target[99])
    for n in (0, 1, 2, 4, 5, 6, 7):
        shop.tenants.remove(f"t{n}")
    shop.tenants.add('"><script>/..')
    shop.schedule_after("1d", "remind", name="<script>", input={"about": "<script>"})
    shop.pause("poll", reason="<script>")
    sim.advance("1h")
    host = Starlette(routes=[Mount("/ops/due", dashboard(shop))])
    pages = crawl(client_of(host), f"{HERE}/ops/due")
    for address, page in pages.items():
        assert address.startswith(f"{HERE}/ops/due")
        assert page.status_code == 200, address
        assert not any(tag in page.text for tag in ("<script>", "<b>full", "<em>")), address
    seen = {page.url.path.removeprefix("/ops/due") for page in pages.values()}
    assert seen >= {
        *LISTS,
        "/schedule",
        "/firing",
        "/firings",
        "/why",
        "/tenant",
        "/retry-all",
        "/resume",
    }
    assert any(words(page).startswith(odd) for page in pages.values())


def test_viewing_creates_no_database(shop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pages = crawl(visit(shop), f"{HERE}/")
    assert {page.status_code for page in pages.values()} == {200}
    assert "No runner has ever used" in words(pages[f"{HERE}/"])
    assert "Every day at 01:00" in words(pages[f"{HERE}/"])
    assert list(tmp_path.iterdir()) == []


def test_an_unreachable_database_leaves_the_declarations_and_keeps_its_password():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        app = App(db=f"postgresql://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/x")
        app.schedule("every day at 03:00", name="sweep")(lambda: None)
        client = visit(app)
        pages = [client.get(each) for each in ("/", "/schedule?name=sweep", "/ledger")]
    assert [page.status_code for page in pages] == [200, 200, 503]
    assert words(pages[0]).startswith("Not ready")
    assert all("Every day at 03:00" in words(page) for page in pages[:2])
    assert "Explain" not in words(pages[1])
    assert not any("hunter2" in page.text for page in pages)


def test_with_no_source_it_shows_the_stored_definitions(shop, sim):
    bare = App(db=sim.db)
    text = words(visit(bare).get("/schedule?name=poll"))
    bare._context.store.close()
    assert "as stored Polls the <em>orders</em>." in text
    assert "Pause" in text
    assert "Fire" not in text


@pytest.mark.parametrize(
    ("address", "status", "says"),
    [
        ("schedule?name=pol", 404, "Did you mean poll?"),
        ("schedule", 400, "needs the parameter name"),
        ("schedule?name=%00", 400, "cannot be stored"),
        ("firing?id=poll@99999999T999999", 404, "there is no firing"),
        ("firings?schedule=poll&status=ded", 400, "Did you mean dead?"),
        (f"ledger?after={'9' * 30}", 400, "whole number"),
        ("why?name=poll&at=noon", 400, "is not a time"),
        ("no/such/page", 404, "no such page"),
    ],
)
def test_a_bad_address_gets_a_reason(shop, address, status, says, sqlite_url, monkeypatch):
    monkeypatch.setenv("DUETIME_DB", sqlite_url)
    client = visit(shop)
    page, twin = client.get(f"/{address}"), client.get(f"/api/{address}")
    assert (page.status_code, twin.status_code) == (status, status)
    assert says in words(page)
    assert says in twin.json()["error"]


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "web.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL):
        exec(block, names)
    client = TestClient(names["site"], base_url="https://ops.example.com")
    assert words(client.get("/scheduler")).startswith("Sign in")


def test_a_missing_extra_says_what_to_install(shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "starlette.requests", None)
    monkeypatch.delitem(sys.modules, "duetime.web.access", raising=False)
    with pytest.raises(UsageError, match=r'pip install "\.\[web\]"'):
        dashboard(shop)


def test_a_stale_confirmation_offers_nothing_that_cannot_be_done(db, shop, sim):
    id = next(shop.firings(status="completed")).id
    for action in ("/retry", "/cancel"):
        page = visit(shop).get(action, params={"id": id})
        assert "It is completed, so that cannot be done." in words(page)
        assert "button primary" not in page.text
        assert "enters the ledger" not in words(page)
        assert visit(shop).post(action, data={"id": id}).text.count('role="alert"') == 1


def test_a_confirmation_with_nothing_to_act_on_has_no_button(shop, sim):
    timer = shop.schedule_after("1d", "remind")
    for address in (f"/retry?id={timer.id}", "/resume?name=poll", "/retry-all?schedule=poll"):
        page = visit(shop).get(address)
        assert 'role="alert"' in page.text, address
        assert "button primary" not in page.text, address


def test_why_says_how_much_of_a_long_list_it_shows(shop, sim):
    client = visit(shop)
    assert "Not completed 1 All firings" in words(client.get("/why?name=bill"))
    shop.tenants.add_many(Target(f"u{n}") for n in range(52))
    shop.fire("bill", at="2026-01-02T02:00:00Z", detach=True)
    assert "Not completed 50 of 60" in words(client.get("/why?name=bill&at=2026-01-02T02:00:00Z"))


def test_a_firing_shows_its_result_its_logs_and_the_works_own_reason():
    app = App()

    @app.schedule("every hour", keep_result=True, keep_logs=True)
    def job(fire):
        logging.getLogger("shop").warning("<i>looked</i>")
        if fire.at.hour > 1:
            raise Skip("<b>paid</b>")
        return {"receipt": "<u>7</u>"}

    with Simulation(app) as sim:
        sim.advance("3h")
        client = visit(app)
        done, skipped, _ = (
            words(client.get("/firing", params={"id": f.id})) for f in app.firings()
        )
        assert "<u>7</u>" in done and "shop: <i>looked</i>" in done
        assert "<b>paid</b>" in skipped and "never started" not in skipped
        assert "<b>paid</b> 1 time, for 2026-01-01 02:00:00" in words(client.get("/ledger"))
