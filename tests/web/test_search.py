"""Searching, tenants and local times, where a browser would add nothing."""

import pytest

from duetime import App, Target
from duetime.testing import Simulation
from tests.support.browsing import visit, words


def found(client, text, **params):
    return client.get("/api/search", params={"q": text, **params}).json()["found"]


def test_timers_are_found_by_a_part_as_plain_text_and_after_they_end(db, shop, sim):
    done = shop.schedule_after("1m", "remind", name="50%_off!", key="done")
    shop.schedule_after("1d", "remind", name="50 x off")
    sim.advance("2m")
    client = visit(shop)
    for text in ("%_OFF!", "done"):
        assert [each["id"] for each in found(client, text)["timers"]["items"]] == [done.id]
    assert found(client, f" {done.id} ")["firing"]["status"] == "completed"
    assert "Nothing matches It takes" in words(client.get("/search?q=' OR 1=1"))


def test_a_whole_match_comes_before_sooner_ones_that_only_hold_it(shop, sim):
    for delay, target in (("1d", "c-20"), ("2d", "c-21"), ("3d", "c-2")):
        shop.schedule_after(delay, "remind", target=target)
    timers = found(visit(shop), "c-2")["timers"]["items"]
    assert [each["target"] for each in timers] == ["c-2", "c-20", "c-21"]


def test_a_search_that_is_cut_short_says_so_and_still_finds_whole_values(db, shop, sim):
    shop.tenants.add_many(Target(f"u{n}") for n in range(1_100))
    shop.schedule_after("9d", "remind", target="far", key="last", name="Unindexed")
    with shop.batch() as batch:
        for _ in range(1_010):
            batch.schedule_after("1d", "remind", target="crowd")
    client = visit(shop)
    assert [found(client, text)["timers"]["total"] for text in ("far", "last")] == [1, 1]
    assert found(client, "u1099")["tenants"] == [{"id": "u1099", "tz": "UTC"}]
    assert "Timers 1,000+" in words(client.get("/search?q=crowd&page=2"))
    text = words(client.get("/search?q=Unindexed"))
    assert "Nothing matches in what was read" in text
    assert "It read only 1,000 of the tenants; 1,000 of the pending timers" in text


def test_a_removed_tenant_keeps_its_last_outcomes(db, shop, sim):
    shop.tenants.remove("t3")
    text = words(visit(shop).get("/tenant?id=t3"))
    assert "There is no such tenant now" in text
    assert "dead 2026-01-01 02:00:00 UTC ValueError: no card on file none coming" in text


@pytest.mark.parametrize(
    ("at", "target", "firing"),
    [
        ("2026-01-02 02:00:00 local time", "tokyo", "twice@20260102T020000/tokyo"),
        ("2026-01-02T10:00", "berlin", "twice@20260102T100000/berlin"),
        ("2026-01-02 10:00:00 Europe/Berlin", "tokyo", "twice@20260102T100000/tokyo"),
        # Berlin's 02:00 is Tokyo's 10:00, and a tenant's own instant wins.
        ("2026-01-02T01:00:00Z", "tokyo", "twice@20260102T100000/tokyo"),
    ],
)
def test_a_tenant_is_asked_about_by_local_time(at, target, firing):
    app = App()
    app.schedule("0 2,10 * * *", name="twice", scope="per_tenant", tz="target")(lambda: None)
    with Simulation(app) as sim:
        app.tenants.add_many([Target("tokyo", "Asia/Tokyo"), Target("berlin", "Europe/Berlin")])
        sim.advance("36h")
        asked = {"name": "twice", "at": at, "target": target}
        explanation = visit(app).get("/api/why", params=asked).json()["explanation"]
        assert explanation["firing"]["id"] == firing
