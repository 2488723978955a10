import asyncio
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from duetime import AlreadyClaimed, App, DefinitionError, Recurrence
from duetime.errors import UsageError
from duetime.testing import Simulation, make_fire
from tests.support.simulating import simulate


def test_a_recurrence_fires_in_its_own_zone_with_its_own_input(app, reports):
    with reports.simulate() as sim:
        put = reports.put("every weekday at 09:00", "r42", 42, tz="europe/berlin", owner="tenant:a")
        assert put == Recurrence(
            *("r42", "every weekday at 09:00", "Europe/Berlin", {"report": 42}, "tenant:a"),
            schedule="send",
            next_at=datetime(2026, 1, 1, 8, tzinfo=UTC),
        )
        sim.advance("5d")
        stored = app.recurrences.get("send", "r42")
    assert reports.ran == [("01 08:00", 42), ("02 08:00", 42), ("05 08:00", 42)]
    fire, _ = reports.fires[-1]
    assert (fire.id, fire.target, fire.owner) == ("send@20260105T090000/r42", "r42", "tenant:a")
    assert (fire.local.hour, fire.previous_at.day, fire.tenant) == (9, 2, None)
    assert (stored.last.id, stored.last.input, stored.next_at.day) == (fire.id, {"report": 42}, 6)
    fire.require_tenant("a")
    with pytest.raises(PermissionError):
        fire.require_tenant("r42")


def test_input_holds_values_and_adds_to_the_schedules_expressions(app):
    seen = []

    @app.schedule(scope="per_recurrence", input={"whose": "fire.owner", "note": "'shared'"})
    def bill(price: Decimal, whose, note, every: timedelta | None = None):
        seen.append((price, whose, note, every))

    with simulate(app) as sim:
        given = {"price": Decimal("1.10"), "note": "fire.at", "every": timedelta(days=1)}
        app.recurrences.put(bill, 7, "every hour", input=given, owner="shop")
        app.recurrences.put(bill, 8, "every 2h", input={"price": "2"})
        sim.advance("2h")
        assert app.recurrences.get(bill, 7).input == given
    assert set(seen) == {
        (Decimal("1.10"), "shop", "fire.at", timedelta(days=1)),
        (Decimal(2), None, "shared", None),
    }


def test_a_put_that_changes_nothing_writes_nothing(app):
    app.schedule(name="send", scope="per_recurrence")(lambda a, b: None)

    def written():
        with app._context.store.transaction() as tx:
            if tx.session.is_postgres:
                return tx.session.rows("SELECT xmin::text, xmax::text FROM duetime_recurrences")
            return tx.session.value("SELECT total_changes()")

    app.recurrences.put("send", "r", "daily at 9", input={"a": 1, "b": 2})
    before = written()
    app.recurrences.put("send", "r", "daily at 9", input={"b": 2, "a": 1})
    assert not app.recurrences.put_many(
        "send", [Recurrence("r", "daily at 9", input={"a": 1, "b": 2})]
    )
    assert written() == before
    app.recurrences.put("send", "r", "daily at 9", input={"a": True, "b": 2})
    assert written() != before


def test_listing_is_by_schedule_and_key_through_many_pages(app, reports):
    reports.declare("b")
    reports.declare("a")
    many = (Recurrence(f"k{n:04}", "hourly", owner=f"user:{n % 2}") for n in range(2_100))
    assert app.recurrences.put_many("b", many) == 2_100
    app.recurrences.put("a", "z", "hourly", owner="user:1")
    assert [each.key for each in app.recurrences.list("b")] == [f"k{n:04}" for n in range(2_100)]
    owned = [(each.schedule, each.key) for each in app.recurrences.list(owner="user:1")]
    assert (owned[:2], len(owned)) == ([("a", "z"), ("b", "k0001")], 1_051)
    assert app.recurrences.remove_owner("user:1") == 1_051
    assert app.recurrences.remove_owner("user:1") == 0
    assert {each.owner for each in app.recurrences.list()} == {"user:0"}


def test_one_bad_recurrence_keeps_all_the_others_out(app, reports):
    reports.declare()
    many = [*(Recurrence(str(n), "hourly") for n in range(6_000)), Recurrence("bad", "fortnite")]
    with pytest.raises(ValueError, match=r"^recurrence 'bad': "):
        app.recurrences.put_many("send", many)
    assert list(app.recurrences.list()) == []


def test_each_call_says_whether_it_changed_anything(app, reports):
    reports.declare()
    calls = app.recurrences
    assert [call("send", "r") for call in (calls.pause, calls.resume, calls.remove)] == [False] * 3
    reports.put("hourly")
    assert [calls.resume("send", "r"), calls.pause("send", "r"), calls.pause("send", "r")] == [
        False,
        True,
        False,
    ]
    edited = reports.put("daily at 9")
    assert (edited.paused, edited.next_at) == (True, None)
    assert [calls.resume("send", "r"), calls.remove("send", "r"), calls.remove("send", "r")] == [
        True,
        True,
        False,
    ]
    assert calls.get("send", "r") is None
    assert [entry.kind for entry in app.ledger("send")] == ["paused", "resumed", "removed"]
    assert calls.put_many("send", [Recurrence("r", "daily at 9")]) == 1


@pytest.mark.parametrize(
    ("given", "first_line"),
    [
        ({"cadence": "* * * * *"}, "can be 1 minute apart, and must be at least 5 minutes apart"),
        ({"cadence": "every day at 09:00, 09:01"}, "too often"),
        ({"cadence": "0 0 30 2 *"}, "never fires"),
        ({"cadence": "at 2020-01-01T09:00"}, "would never fire"),
        ({"cadence": "every day until 2020-01-01"}, "would never fire"),
        ({"cadence": "biweekly"}, "biweekly"),
        ({"cadence": "@reboot"}, "@reboot"),
        ({"cadence": "every " * 10**6}, "at most 1,000 characters"),
        ({"cadence": None}, "a cadence is text"),
        ({"tz": "Mars/Olympus"}, "Mars/Olympus"),
        ({"tz": None}, "a time zone is text"),
        ({"key": "k" * 201}, "1 to 200 characters"),
        ({"key": "a\0b"}, "control characters"),
        ({"owner": ""}, "owner must have 1 to 200"),
        ({"input": {"report": "x"}}, "input report does not fit"),
        ({"input": {"reprot": 1}}, "input reprot is not a parameter"),
        ({"input": {"report": "1" * 20_000}}, "at most 16,384 bytes"),
    ],
)
def test_a_refusal_is_fit_to_show(app, reports, given, first_line):
    reports.declare(min_interval="5m")
    with pytest.raises(ValueError) as refusal:
        app.recurrences.put("send", **{"key": "r", "cadence": "hourly"} | given)
    line = str(refusal.value).splitlines()[0]
    assert first_line in line
    assert not any(part in line for part in (".py", "--", "min_interval"))
    assert list(app.recurrences.list()) == []


def test_a_form_checks_a_cadence_as_put_would(app, reports):
    reports.declare()
    cadence = app.recurrences.check("send", "weekdays at 9", tz=ZoneInfo("Asia/Tokyo"))
    assert cadence.next_after("2026-01-02T01:00:00Z") == datetime(2026, 1, 5, tzinfo=UTC)
    with pytest.raises(ValueError, match="too often"):
        app.recurrences.check("send", "every 10s")


def test_one_that_has_ended_may_be_put_again_as_it_is(app, reports):
    with reports.simulate() as sim:
        reports.put("at 2026-01-01T09:00")
        sim.advance("2d")
        assert reports.put("at 2026-01-01T09:00").next_at is None
        sim.advance("1d")
        assert app.report().ready
    assert reports.times == ["01 09:00"]


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"scope": "per_recurrence", "every": "day"}, "no cadence of its own"),
        ({"scope": "per_recurrence", "tz": "Asia/Tokyo"}, "no zone of its own"),
        ({"scope": "per_recurrence", "input": {"x": 1}}, "not a parameter"),
        ({"every": "day", "min_interval": "5m"}, "has min_interval, but a cadence"),
        ({"scope": "per_recurence"}, "Did you mean per_recurrence"),
    ],
)
def test_a_mistake_in_the_schedule_is_one_problem(keys, problem):
    app = App()
    app.schedule(name="send", **keys)(lambda report=0: None)
    [found] = app.check()
    assert problem in str(found)


def test_only_a_schedule_with_that_scope_takes_recurrences(app):
    app.schedule("hourly", name="plain")(lambda: None)
    with pytest.raises(UsageError, match="scope per_recurrence"):
        app.recurrences.put("plain", "r", "hourly")
    with pytest.raises(UsageError, match="Did you mean plain"):
        app.recurrences.put("plane", "r", "hourly")


def test_a_process_that_does_not_declare_the_schedule_goes_by_the_stored_one(db, reports):
    with reports.simulate(min_interval="1h") as sim:
        other = App()
        other._context.swap_store(reports.app._context.store)
        other.recurrences.put("send", "r", "every 2h", input={"report": 3})
        with pytest.raises(DefinitionError, match="at least 1 hour"):
            other.recurrences.put("send", "r", "every 30m")
        sim.advance("2h")
    assert reports.ran == [("01 02:00", 3)]


def test_every_call_has_an_awaitable_twin(app, reports):
    send = reports.declare()

    async def main():
        calls = app.aio.recurrences
        assert (await calls.check(send, "hourly")).describe() == "Every hour"
        await calls.put(send, "a", "hourly", owner="o")
        assert await calls.put_many(send, (Recurrence(key, "hourly") for key in "bc")) == 2
        assert await calls.pause(send, "b") and (await calls.get(send, "b")).paused
        assert await calls.resume(send, "b") and await calls.remove(send, "c")
        assert await calls.remove_owner("o") == 1
        return [each.key async for each in calls.list(send)]

    assert asyncio.run(main()) == ["b"]


def test_removing_a_tenant_removes_what_it_owns(app, reports):
    with reports.simulate() as sim:
        app.tenants.add("acme")
        reports.put("hourly", "ours", owner="tenant:acme")
        reports.put("hourly", "theirs", owner="tenant:other")
        assert app.tenants.remove("acme")
        sim.advance("1h")
        assert "tenant's removal" in reports.why("01 01:00", "ours").message
    assert [fire.target for fire, _ in reports.fires] == ["theirs"]


def test_firing_by_hand_claims_an_instant_of_one_recurrence(app, reports):
    with reports.simulate() as sim:
        reports.put("daily at 9", report=5, tz="Asia/Tokyo")
        assert app.fire("send", target="r", at="2026-01-02T00:00:00Z") == {"completed": 1}
        stored = app.recurrences.get("send", "r")
        assert (stored.last.manual, stored.next_at.day) == (True, 3)
        sim.advance("2d")
        with pytest.raises(AlreadyClaimed, match="already claimed"):
            app.fire("send", target="r")
        with pytest.raises(UsageError, match="name one by its key"):
            app.fire("send")
        with pytest.raises(UsageError, match="no recurrence 'x'"):
            app.fire("send", target="x")
        assert app.fire("send", target="r", extra=True) == {"completed": 1}
        app.recurrences.pause("send", "r")
        with pytest.raises(AlreadyClaimed, match="r is paused by"):
            app.fire("send", target="r", extra=True)
    assert reports.ran == [("02 00:00", 5), ("03 00:00", 5), ("03 00:00", 5)]


def test_a_backfill_takes_one_recurrence_or_all_that_are_not_paused(app, reports):
    with reports.simulate("2026-01-05T00:00:00Z") as sim:
        for hour, key in enumerate("abc", 1):
            reports.put(f"daily at {hour}", key, hour)
        app.recurrences.pause("send", "c")
        assert app.backfill("send", "2026-01-03T00:00:00Z", sim.now, target="a") == 2
        assert app.backfill("send", "2026-01-02T00:00:00Z", sim.now) == 4
        sim.advance(1)
    assert sorted(reports.ran) == [(f"0{day} 0{n}:00", n) for day in "234" for n in (1, 2)]


def test_next_and_simulate_go_by_the_stored_recurrences(app, reports):
    with reports.simulate():
        reports.put("daily at 9", "a", tz="Asia/Tokyo")
        app.recurrences.put_many("send", (Recurrence(str(n), "every 12h") for n in range(10)))
        app.recurrences.pause("send", "0")
        assert [at.day for at in app.next("send", target="a", count=2)] == [2, 3]
        forecast = app.simulate("2026-01-01T00:00:01Z", "2026-01-03T00:00:00Z")
    assert (forecast.firings, forecast.peak_firings) == (2 + 9 * 4, 10)
    assert forecast.schedules[0].targets == 10


def test_a_schedule_file_gives_recurrences_to_a_command(tmp_path):
    (tmp_path / "jobs.sched").write_text(
        f"""command Note {{ shell "cat >> {tmp_path}/notes" }}
        schedule Remind {{
          scope per_recurrence
          min_interval 1h
          command Note
        }}"""
    )
    app = App()
    app.load(tmp_path / "jobs.sched")
    with Simulation(app) as sim:
        app.recurrences.put("Remind", "r", "daily at 9", input={"text": "$(water) the plants"})
        sim.advance("1d")
        assert [firing.status for firing in app.firings()] == ["completed"]
    assert "$(water) the plants" in (tmp_path / "notes").read_text()


def test_a_made_fire_may_have_an_owner():
    fire = make_fire(target="r42", owner="tenant:acme")
    fire.require_tenant("acme")
    assert fire.tenant is None


def test_a_rule_that_names_its_zone_gives_work_that_clock(app, reports):
    rule = "DTSTART;TZID=Asia/Tokyo:20260101T080000\r\nRRULE:FREQ=DAILY"
    app.schedule(rule, name="declared")(lambda fire: reports.fires.append((fire, 0)))
    with reports.simulate() as sim:
        assert reports.put(rule).tz == "Asia/Tokyo"
        sim.advance("1d")
    assert [f"{fire.local:%d %H}" for fire, _ in reports.fires] == ["02 08"] * 2
