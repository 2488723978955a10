"""Business days and RRULEs, as the pages show them."""

from duetime import App, Holidays
from duetime.testing import Simulation
from tests.support.browsing import visit, words

MONTHLY = "every month on 25 at 09:00"


def payroll(*closed):
    app, office = App(), Holidays("US", closed=closed)
    app.schedule(MONTHLY, name="pay", holidays=office, on_holiday="previous")(lambda: None)
    app.schedule(name="send", scope="per_recurrence")(lambda: None)
    return app


def test_coming_says_what_moved_an_instant_and_where_the_holidays_run_out():
    app = payroll("2100-10-25")
    with Simulation(app, start="2100-10-01T00:00:00Z"):
        office = Holidays("US", closed=["2100-10-25"])
        app.recurrences.put("send", "a", MONTHLY, holidays=office, on_holiday="previous")
        for page in ("/schedule?name=pay", "/recurrence?name=send&key=a"):
            text = words(visit(app).get(page))
            assert "Holidays US Closed 2100-10-25 On holiday previous" in text
            assert "moved from the 25th, Christmas Day" in text
            assert "known only through 2100" in text


def test_a_recurrences_past_firing_says_what_moved_it_even_after_an_edit(db):
    app = payroll()
    with Simulation(app, db=db, start="2026-12-23T00:00:00Z") as sim:
        app.recurrences.put("send", "a", MONTHLY, holidays="US", on_holiday="previous")
        app.recurrences.put("send", "b", "every month on 24 at 09:00")
        sim.advance("2d")
        app.recurrences.put("send", "a", "every month on 1 at 09:00")
        [moved] = app.firings("send", target="a")
        client = visit(app)
        for page in ("recurrence?name=send&key=a", "schedule?name=send", f"firing?id={moved.id}"):
            assert words(client.get(f"/{page}")).count("moved from the 25th, Christmas Day") == 1


def test_an_occurrence_that_keeps_its_old_date_is_shown_on_it(db):
    with Simulation(payroll(), db=db, start="2026-03-24T10:00:00Z") as sim:
        sim.advance("1h")
    app = payroll("2026-03-25")
    with Simulation(app, db=db, start="2026-03-24T12:00:00Z") as sim:
        sim.advance("1m")
        data = visit(app).get("/api/schedule?name=pay").json()
        assert data["coming"][0] == data["schedule"]["next_at"] == "2026-03-25T09:00:00Z"
        assert "kept this date" in data["remarks"][0]
        assert app.next("pay")[0].day == app.schedules()[0].next_at.day == 25


def test_a_rule_that_has_run_out_is_ended_and_can_be_fired():
    app = App()
    rule = "DTSTART;TZID=Asia/Tokyo:20260102T090000 RRULE:FREQ=DAILY;COUNT=2"
    app.schedule(rule, name="launch")(lambda: None)
    with Simulation(app) as sim:
        client = visit(app)
        assert "2026-01-02 09:00:00 Asia/Tokyo Fri" in words(client.get("/schedule?name=launch"))
        sim.advance("4d")
        assert "(Asia/Tokyo) ended" in words(client.get("/"))
        page = client.get("/schedule?name=launch")
        assert "launch ended" in words(page) and "fire?name=launch" in page.text
        assert 'value="true" checked' in client.get("/fire?name=launch").text
        assert "Fired." in client.post("/fire", data={"name": "launch", "extra": "true"}).text
