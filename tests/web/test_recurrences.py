import pytest

from duetime import App, Recurrence
from duetime.testing import Simulation
from tests.support.browsing import crawl, links, visit, words

WEB = "web@127.0.0.1"
ANN = {"name": "send", "key": "ann"}
STRANGE = (
    "../a/./b//",
    "..",
    "<script>alert(1)</script>",
    "\"q\" 'q' &amp; a=b#c?d+e",
    "100% %2F%zz_",
    "  two  spaces ",
    "0",
    "1:a@b\\",
    "Zoë 日本 🙂",
)


@pytest.fixture
def shop():
    app = App()
    app.schedule(name="digest", scope="per_recurrence")(lambda: None)

    @app.schedule(scope="per_recurrence", on_misfire="run_all")
    def send(report=None):
        pass

    return app


@pytest.fixture(autouse=True)
def sim(shop, request):
    """Two hours in, when the one recurrence has run twice."""
    db = request.getfixturevalue("db") if "db" in request.fixturenames else None
    with Simulation(shop, db=db) as sim:
        shop.recurrences.put(
            "send", "ann", "0 * * * *", tz="Asia/Kolkata", owner="user:1", input={"report": 7}
        )
        sim.advance("2h")
        yield sim


def found(client, **query):
    """The schedule and key of each, from every page."""
    pairs = []
    while query.get("after", True):
        page = client.get("/api/recurrences", params=query).json()["recurrences"]
        pairs += [(each["schedule"], each["key"]) for each in page["items"]]
        query["after"] = page["after"]
    return pairs


def shown(client, key="ann"):
    return words(client.get("/recurrence", params={"name": "send", "key": key}))


def hours_run(app):
    return [each.at.hour for each in app.firings("send", target="ann", status="completed")]


def done_from_the_web(app):
    return sorted(entry.kind for entry in app.ledger() if entry.actor == WEB)


def test_they_are_found_by_the_start_of_a_key_or_by_owner_across_pages(db, shop):
    for name, count in (("digest", 30), ("send", 45)):
        many = (Recurrence(f"r{n:02}", "daily", owner=f"u{n % 2}") for n in range(count))
        shop.recurrences.put_many(name, many)
    shop.recurrences.remove("send", "r44")
    client = visit(shop)
    everything = [(each.schedule, each.key) for each in shop.recurrences.list()]
    assert found(client) == everything and len(everything) == 75
    assert found(client, key="r") == [each for each in everything if each[1] != "ann"]
    assert found(client, key="r07") == [("digest", "r07"), ("send", "r07")]
    assert found(client, name="send", key="r4", owner="u0") == [("send", "r40"), ("send", "r42")]
    assert len(found(client, owner="u1")) == 15 + 22
    assert found(client, key="R") == found(client, key="%") == found(client, owner="u") == []
    first = client.get("/recurrences?owner=u1")
    [following] = [each for each in links(first) if "after=" in each]
    assert words(client.get(following)).count("u1") == 7
    assert client.get("/recurrences?after=nonsense").status_code == 400


def test_its_page_tells_its_cadence_instants_and_outcomes_in_its_own_zone(db, shop):
    text = shown(visit(shop))
    assert "Every hour , Asia/Kolkata" in text and "As typed 0 * * * *" in text
    assert "Owner user:1" in text and "report 7" in text
    assert "Coming 2026-01-01 08:00:00 Asia/Kolkata Thu" in text
    assert text.index("07:00:00 Asia/Kolkata completed") < text.index("06:00:00 Asia/Kolkata comp")


def test_a_firing_and_an_explanation_link_back_to_it(shop):
    client = visit(shop)
    page = client.get("/recurrence", params=ANN)
    why = client.get(
        "/why", params={"name": "send", "target": "ann", "at": "2026-01-01T07:00+0530"}
    )
    assert "Completed" in words(why)
    [firing] = [each for each in links(why) if "/firing?" in each]
    assert firing in links(page)
    assert str(page.url) in links(why) & links(client.get(firing))
    assert "give a key" in words(client.get("/why?name=send"))


def test_the_overview_and_the_schedule_say_when_the_soonest_is_due(db, shop):
    client = visit(shop)
    items = client.get("/api/").json()["directory"]["items"]
    next_at = {each["schedule"]["name"]: each["next_at"] for each in items}
    assert next_at == {"digest": None, "send": "2026-01-01T02:30:00Z"}
    text = words(client.get("/schedule?name=send"))
    assert "Coming 2026-01-01 02:30:00 UTC Thu, in 30m" in text
    assert "target" not in (text + words(client.get("/fire?name=send"))).lower()
    assert "It has none, so nothing fires" in words(client.get("/schedule?name=digest"))
    shop.recurrences.put_many("send", (Recurrence(f"r{n}", "daily") for n in range(2_000)))
    data = client.get("/api/schedule?name=send").json()
    assert 1_700 <= data["estimate"] <= 2_300 and data["next_due_at"] == next_at["send"]


@pytest.mark.parametrize("action", ["pause", "remove"])
def test_one_that_is_paused_or_removed_is_not_coming(shop, sim, action):
    getattr(shop.recurrences, action)("send", "ann")
    sim.advance("1m")
    assert "No recurrence has an instant coming" in words(visit(shop).get("/schedule?name=send"))


@pytest.mark.parametrize(("catch_up", "hours"), [("true", [0, 1, 2, 3]), ("false", [0, 1])])
def test_pausing_and_resuming(shop, sim, catch_up, hours):
    client = visit(shop)
    page = client.post("/pause-recurrence", data=ANN)
    assert f"Paused by {WEB} since 2026-01-01 02:00:00" in words(page)
    assert "Coming if resumed" in words(page) and "Fire" not in words(page)
    assert client.post("/api/pause-recurrence", json=ANN).json() == {"changed": False}
    sim.advance("2h")
    assert "say what becomes" in words(client.post("/resume-recurrence", data=ANN))
    client.post("/resume-recurrence", data=ANN | {"catch_up": catch_up})
    sim.advance("1m")
    assert hours_run(shop) == hours
    assert done_from_the_web(shop) == ["paused", "resumed"]


def test_a_removed_or_unknown_key_gets_a_plain_page(shop):
    client = visit(shop)
    assert "Removed." in client.post("/remove-recurrence", data=ANN).text
    assert f"was removed at 2026-01-01 02:00:00 UTC by {WEB}" in shown(client)
    for query in (ANN, ANN | {"key": "bob"}, ANN | {"name": "nothing"}):
        for page in ("recurrence", "api/recurrence", "pause-recurrence"):
            assert client.get(f"/{page}", params=query).status_code == 404
        refused = client.post("/api/pause-recurrence", json=query)
        assert refused.status_code == 400 and query["name"] in refused.json()["error"]


@pytest.mark.parametrize("action", ["pause", "resume", "remove"])
def test_an_action_asks_first_and_is_refused_when_read_only(shop, action):
    assert 'method="post"' in visit(shop).get(f"/{action}-recurrence", params=ANN).text
    viewer = visit(shop, read_only=True)
    assert viewer.post(f"/{action}-recurrence", data=ANN).status_code == 403
    assert f"{action}-recurrence" not in viewer.get("/recurrence", params=ANN).text
    assert done_from_the_web(shop) == []


def test_it_says_why_it_does_not_fire(shop, sim):
    shop.recurrences.put("send", "once", "at 2026-01-01T02:10")
    shop.recurrences.put("send", "odd", "hourly")
    with shop._context.store.transaction() as tx:
        tx.session.run("UPDATE duetime_recurrences SET zone = 'Mars/Olympus' WHERE key = 'odd'")
    sim.advance("1h")
    client = visit(shop)
    assert "ended" in shown(client, "once") and "no further instant" in shown(client, "once")
    assert "Its cadence cannot be read" in shown(client, "odd")
    assert "unreadable" in words(client.get("/recurrences"))
    shop.pause("send")
    assert "because its schedule is paused" in shown(client)


def test_a_dashboard_with_no_source_finds_and_pauses_one(db, shop):
    other = App(db=db)
    client = visit(other)
    assert found(client, owner="user:1") == [("send", "ann")]
    assert "Fire" not in shown(client)
    assert client.post("/api/pause-recurrence", json=ANN).json() == {"changed": True}
    other._context.store.close()


def test_strangers_text_stays_text_and_every_link_leads_somewhere(db, shop, sim):
    for text in STRANGE:
        shop.recurrences.put("send", text, "hourly", owner=text, input={"report": {text: text}})
    sim.advance("1h")
    client = visit(shop)
    for address, page in crawl(client, "/recurrences").items():
        assert page.status_code == 200 and "<script>alert" not in page.text, address
    for text in STRANGE:
        assert found(client, key=text, owner=text) == [("send", text)]
        page = client.post("/pause-recurrence", data={"name": "send", "key": text})
        assert page.url.params["key"] == text and " ".join(text.split()) in words(page)
    assert {each.key for each in shop.recurrences.list() if each.paused} == set(STRANGE)


def test_one_that_is_stranded_can_only_be_removed(db):
    other = App(db=db)
    other.schedule("every day at 09:00", name="send")(lambda: None)
    client = visit(other)
    text = shown(client)
    assert "now has a cadence of its own" in text and "Remove" in text and "Pause" not in text
    assert client.post("/api/remove-recurrence", json=ANN).json() == {"changed": True}
    other._context.store.close()


def test_backticks_in_a_quoted_key_are_not_code(shop):
    for key in ("a`b`c", "it's `b`", "x: duetime run now"):
        page = visit(shop).get("/recurrence", params={"name": "send", "key": key})
        assert key in words(page) and "<code>" not in page.text


def test_why_without_a_key_does_not_speak_of_a_fan_out(shop):
    assert shop.why("send", at="2026-01-01T01:30:00Z").message == (
        "That is an instant of 1 recurrence: 1 completed."
    )
