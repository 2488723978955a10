import pytest

from duetime import AlreadyClaimed, App, Retry, Target
from duetime.errors import UsageError
from duetime.operations.actions import firings
from tests.support.simulating import completed, dropped, outcomes, simulate


def hourly(app, work=lambda: None, **options):
    app.schedule("every 1h", name="hourly", **options)(work)


class TestPause:
    def test_resuming_drops_the_paused_instants_into_the_ledger(self, app):
        hourly(app)
        with simulate(app) as sim:
            sim.advance("90m")
            assert app.pause("hourly", reason="incident") and not app.pause("hourly")
            sim.advance("2h")
            assert app.resume("hourly") and not app.resume("hourly")
            sim.advance("1h")
            assert outcomes(app) == completed("01:00", "04:00")
            ((first, last, count, why),) = dropped(app)
        assert (first, last, count) == ("02:00", "03:00", 2)
        assert why.startswith("paused by ") and why.endswith(": incident")

    def test_catching_up_replays_them_all_whatever_the_policies(self, app):
        hourly(app, lambda: sim.sleep("1m"), on_misfire="skip", start_within="1s")
        with simulate(app) as sim:
            app.pause("hourly")
            sim.advance("210m")
            app.resume("hourly", catch_up=True)
            sim.advance("10m")
            assert (outcomes(app), dropped(app)) == (completed("01:00", "02:00", "03:00"), [])

    def test_a_run_all_schedule_must_be_told_which(self, app):
        hourly(app, on_misfire="run_all")
        with simulate(app):
            app.pause("hourly")
            with pytest.raises(UsageError, match=r"catch_up=True.*catch_up=False"):
                app.resume("hourly")

    def test_running_work_finishes_but_a_retry_waits(self, app):
        hourly(app, lambda fire: (sim.sleep("5m"), 1 / (fire.attempt - 1)), retry=Retry(2))
        with simulate(app) as sim:
            sim.advance("61m")
            app.pause("hourly")
            sim.advance("30m")
            assert [(f.status, f.attempts) for f in app.firings()] == [("pending", 1)]
            app.resume("hourly")
            sim.advance("10m")
            assert outcomes(app) == completed("01:00")

    def test_a_misspelt_name_is_refused_without_making_a_database(self, tmp_path):
        app = App(db=tmp_path / "new.db")
        hourly(app)
        with pytest.raises(UsageError, match="Did you mean hourly"):
            app.pause("hourli")
        assert list(tmp_path.iterdir()) == []


class TestFireByHand:
    def test_it_claims_the_latest_due_instant_once(self, app):
        seen = []
        hourly(app, lambda fire: seen.append((fire.at.hour, fire.manual)))
        with simulate(app):
            assert app.fire("hourly") == {"completed": 1}
            with pytest.raises(AlreadyClaimed, match=r"(?s)is completed.*at=.*extra=True"):
                app.fire("hourly")
        assert seen == [(0, True)]

    def test_a_coming_instant_then_does_not_fire_again(self, app):
        seen = []
        hourly(app, lambda fire: seen.append(fire.at.hour))
        with simulate(app) as sim:
            app.fire("hourly", at="2026-01-01T02:00:00Z")
            app.fire("hourly", extra=True)
            sim.advance("3h")
        assert seen == [2, 0, 1, 3]

    def test_a_time_that_is_no_instant_is_refused_with_the_nearest(self, app):
        hourly(app)
        with pytest.raises(UsageError, match="02:00:00Z and 2026-01-01T03:00:00Z"):
            app.fire("hourly", at="2026-01-01T02:30:00Z")

    def test_overlap_and_pause_forbid_it(self, app):
        hourly(app, lambda: sim.sleep("10m"))
        with simulate(app) as sim:
            sim.advance("61m")
            with pytest.raises(AlreadyClaimed, match="on_overlap"):
                app.fire("hourly", extra=True)
            sim.advance("10m")
            app.pause("hourly", reason="incident")
            with pytest.raises(AlreadyClaimed, match=r"paused.*incident"):
                app.fire("hourly", extra=True)
            assert len(list(app.firings())) == 1

    def test_detached_it_is_left_to_a_runner(self, app):
        hourly(app)
        with simulate(app) as sim:
            assert app.fire("hourly", detach=True) == {"pending": 1}
            sim.advance(0)
            assert outcomes(app) == completed("00:00")

    def test_it_puts_no_definition_in_force_and_leaves_no_runner(self, app):
        hourly(app)
        app.fire("hourly")
        with app._context.store.read() as tx:
            assert tx.schedules.get("hourly").revision is None
            assert (tx.runners.all(), tx.cursors.of("hourly")) == ([], [])

    def test_a_fan_out_counts_each_tenant_and_fills_in_only_what_is_missing(self, app):
        hourly(app, lambda fire: 1 / int(fire.target), scope="per_tenant", stagger="10m")
        with simulate(app):
            app.tenants.add_many(Target(str(n)) for n in range(300))
            assert app.fire("hourly", target=5) == {"completed": 1}
            assert app.fire("hourly") == {"completed": 298, "dead": 1}
            with pytest.raises(AlreadyClaimed, match="299 completed"):
                app.fire("hourly")
            with pytest.raises(UsageError, match="no tenant 'nobody'"):
                app.fire("hourly", target="nobody")
            assert firings.retry_dead(app._context, "hourly", "ops") == 1


class TestBackfill:
    def test_it_queues_only_what_has_no_firing_and_runs_oldest_first(self, app):
        seen = []
        hourly(app, lambda fire: (seen.append(fire.at.hour), sim.sleep("1m")))
        with simulate(app, "2026-01-01T03:30:00Z") as sim:
            sim.advance("1h")
            assert app.backfill("hourly", "2026-01-01T01:00:00Z", "2026-01-02T00:00:00Z") == 3
            sim.advance("10m")
        assert seen == [4, 1, 2, 3]

    def test_a_fan_out_leaves_out_tenants_that_began_later(self, app):
        hourly(app, scope="per_tenant", stagger="10m", tz="target")
        with simulate(app, "2026-01-01T03:30:00Z") as sim:
            app.tenants.add_many([Target("a"), Target("b", "Asia/Tokyo", "2026-01-01T02:00:00Z")])
            app.backfill("hourly", "2026-01-01T01:00:00Z", "2026-01-01T02:00:00Z")
            app.backfill("hourly", "2026-01-01T03:00:00Z", "2026-01-01T03:00:00Z", target="b")
            sim.advance(0)
            assert outcomes(app, target="a") == completed("01:00", "02:00")
            assert outcomes(app, target="b") == completed("02:00", "03:00")

    def test_a_huge_range_is_refused(self, app):
        app.schedule("every 1s", name="tick")(lambda: None)
        with pytest.raises(UsageError, match="at most 100,000"):
            app.backfill("tick", "2020-01-01T00:00:00Z", "2021-01-01T00:00:00Z")


class TestPruning:
    def test_history_goes_by_status_and_dead_letters_stay(self, app):
        def work(fire):
            assert fire.at.day != 2

        app.schedule("every day at 01:00", name="dies")(work)
        app.schedule("every day at 01:00", name="fails", retry=Retry(on_failure="discard"))(work)
        with simulate(app) as sim:
            sim.advance("20d")
            assert [f.at.day for f in app.firings("fails")] == [2, *range(14, 21)]
            sim.advance("13d")
            assert [f.status for f in app.firings() if f.at.month == 1 and f.at.day < 27] == [
                "dead"
            ]

    def test_the_last_three_instants_stay_and_what_went_needs_force(self, app):
        app.schedule("every month", name="monthly")(lambda: None)
        with simulate(app) as sim:
            sim.advance("200d")
            assert [firing.at.month for firing in app.firings()] == [5, 6, 7]
            april = "2026-04-01T00:00:00Z"
            with pytest.raises(AlreadyClaimed, match="may already have run"):
                app.fire("monthly", at=april)
            with pytest.raises(UsageError, match="force=True"):
                app.backfill("monthly", april, april)
            assert app.backfill("monthly", april, april, force=True) == 1

    def test_firings_by_hand_do_not_prune_past_what_is_still_to_be_planned(self, app):
        app.schedule("every day at 01:00", name="daily", on_misfire="run_all")(lambda: None)
        with simulate(app) as sim:
            sim.outage("10d")
            for day in range(7, 11):
                app.fire("daily", at=f"2026-01-{day:02}T01:00:00Z")
            sim.outage("10d")
            sim.advance(0)
            assert dropped(app) == []
            assert [firing.at.day for firing in app.firings()][:6] == [1, 2, 3, 4, 5, 6]


def test_a_hash_sign_is_part_of_a_tenants_id(app):
    hourly(app, scope="per_tenant", stagger="0s")
    with simulate(app) as sim:
        app.tenants.add("12")
        sim.advance("1h")
        assert [len(list(app.firings(target=id))) for id in ("12", "#12")] == [1, 0]


def test_the_command_that_ends_a_pause_is_safe_to_paste(app):
    app.schedule("every 1h", name="close the books")(lambda: None)
    with simulate(app):
        app.pause("close the books")
        with pytest.raises(AlreadyClaimed, match=r"app.resume\('close the books'\)"):
            app.fire("close the books")
