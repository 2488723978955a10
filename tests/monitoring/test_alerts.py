"""Alerts, sent to real servers."""

import logging
import shlex
from contextlib import closing

import pytest

from duetime import App, Retry
from duetime.engine.settings import Settings
from duetime.engine.threads import Threads
from duetime.errors import UsageError
from duetime.monitoring.alerts.attach import alert
from tests.support.fires import eventually
from tests.support.fleet import LEASE, Fleet
from tests.support.inboxes import SECRET
from tests.support.proxy import Proxy
from tests.support.servers import free_port
from tests.support.simulating import simulate

on_sqlite = pytest.mark.parametrize("db", ["sqlite"], indirect=True)


class Job:
    def __init__(self, app, cadence="0 1 * * *", **keys):
        self.is_broken = lambda fire: True
        app.schedule(cadence, name="bill", **keys)(self.run)

    def run(self, fire):
        if self.is_broken(fire):
            raise RuntimeError("card declined")


def test_a_failure_is_told_once_across_restarts_and_so_is_its_recovery(app, hook):
    job = Job(app, scope="per_tenant", stagger=0, retry=Retry(2, "fixed", "10m"))
    job.is_broken = lambda fire: fire.target == "acme"
    with simulate(app, notify=hook.url) as sim:
        app.tenants.add_many(["acme", "zenith"])
        sim.advance("65m")
        assert hook.titles == []  # It has a retry left.
        sim.advance("10m")
        sim.outage("1s")
        sim.advance("1h")
        assert hook.titles == ["bill failed"]
        job.is_broken = lambda fire: False
        app.retry_dead("bill")
        sim.advance("2d")
    assert hook.titles == ["bill failed", "bill has recovered"]
    for part in (
        *("Instant: 2026-01-01T01:00:00Z", "When: 2026-01-01T01:10:00Z", "Target: acme"),
        *("RuntimeError: card declined", "duetime firings retry bill@20260101T010000/acme"),
    ):
        assert part in hook.messages[0]["message"]


@on_sqlite
def test_a_job_that_keeps_failing_gives_occasional_reminders_with_counts(app, hook):
    Job(app, "every 1m")
    with simulate(app, notify=hook.url) as sim:
        sim.advance("2h")
    assert hook.titles == ["bill failed", *["bill is still failing"] * 2]
    assert "70 failures since 2026-01-01T00:01:00Z, 60 of them new" in hook.messages[2]["message"]


@on_sqlite
def test_a_fan_out_of_failures_is_one_message(app, hook, caplog):
    caplog.set_level(logging.CRITICAL)
    Job(app, scope="per_tenant", stagger=0)
    with simulate(app, notify=hook.url) as sim:
        app.tenants.add_many(map(str, range(2_500)))
        sim.advance("20h")
    assert hook.titles == ["bill failed"]
    assert "2,500 failures" in hook.messages[0]["message"]


def test_nothing_is_kept_for_a_channel_that_is_long_gone(app, hook):
    def incidents():
        with app._context.store.read() as tx:
            return tx.alerts.has_incidents()

    Job(app, "every week")
    with simulate(app, notify=hook.url):
        pass
    with simulate(app) as sim:
        sim.advance("30d")
        assert incidents()
        sim.advance("10d")
        assert not incidents()


@on_sqlite
def test_a_nightly_failure_is_told_each_night(app, hook):
    Job(app)
    with simulate(app, notify=hook.url) as sim:
        sim.advance("7d")
    assert len(hook.titles) == 7


@on_sqlite
def test_work_that_fails_on_and_off_is_no_storm(app, hook):
    Job(app, "every 1m").is_broken = lambda fire: fire.at.minute % 2
    with simulate(app, notify=hook.url) as sim:
        sim.advance("10m")
    assert hook.titles == ["bill failed", "bill has recovered", "bill failed"]


@on_sqlite
def test_many_schedules_that_miss_their_time_share_a_message(app, hook):
    for n in range(30):
        app.schedule("0 1 * * *", name=f"job{n:02}", on_misfire="skip")(lambda: None)
    with simulate(app, notify=hook.url) as sim:
        app.pause("job29")
        sim.outage("2h")
        app.resume("job29")  # What a person drops is no news.
        sim.advance("1d")
    assert hook.titles == ["job00 missed its time, and 28 more", "job00 has recovered, and 28 more"]
    backfill = "backfill job00 --from 2026-01-01T01:00:00Z --to 2026-01-01T01:00:00Z"
    assert backfill in hook.messages[0]["message"]


@on_sqlite
def test_timers_are_told_of_too(app, hook):
    app.use_case(lambda n: 1 / n, name="divide")
    with simulate(app, notify=hook.url) as sim:
        app.schedule_after("1m", "divide", input={"n": 0})
        app.schedule_after("2m", "divide", input={"n": 1})
        sim.advance("3m")
    assert hook.titles == ["use case divide failed", "use case divide has recovered"]


def test_a_broken_channel_is_retried_reported_and_never_shown(app, hook, mailbox, caplog):
    caplog.set_level(logging.DEBUG)
    Job(app)
    hook.status = 500
    with simulate(app, notify=[hook.url, mailbox.url]) as sim:
        sim.advance("61m")
        [finding] = [each for each in app.report().findings if each.code == "alerts_failing"]
        assert ("JSON (URL 1)" in finding.message, "500" in finding.message) == (True, True)
        assert len(mailbox.mails) == 1
        hook.status = 200
        sim.advance("5m")
        assert "alerts_failing" not in [each.code for each in app.report().findings]
        with app._context.store.read() as tx:
            stored = str(tx.session.rows("SELECT * FROM duetime_channels"))
    assert (hook.titles, caplog.text.count("fail, and are tried again")) == (["bill failed"], 1)
    assert SECRET not in stored + caplog.text + finding.message


def test_runners_send_one_message_between_them_and_tell_of_a_crash(db, hook):
    with closing(Fleet(db)) as fleet:
        app = App()
        app.use_case(fleet.hold, name="work")
        doomed, others = fleet.start(app), []
        app.schedule_after(0, "work")
        fleet.settle(doomed)
        for _ in range(2):
            (other := App())._context.swap_store(fleet.store)
            others.append(other._context.new_runner(Settings(lease=LEASE * 10**6), Threads()))
            alert(others[-1], [hook.url])
        fleet.advance(2 * LEASE, *others)
        for runner in others * 2:
            for service in runner.add_ons:
                service.step()
    assert hook.titles == ["use case work lost its runner, and 1 more"]
    assert "crashed or fell silent" in hook.messages[0]["message"]


def test_a_slow_channel_delays_no_work(sqlite_url, hook):
    app = App(db=sqlite_url)
    app.use_case(lambda n: 1 / n, name="divide")
    hook.is_answering.clear()
    with app.running(notify=hook.url):
        app.schedule_after(0, "divide", input={"n": 0})

        def is_sending():
            with app._context.store.read() as tx:
                return tx.session.value("SELECT is_sending FROM duetime_channels")

        eventually(is_sending)
        timer = app.schedule_after(0, "divide", input={"n": 1})
        eventually(lambda: timer.status == "completed")
        hook.is_answering.set()
        eventually(lambda: hook.titles)


def test_a_single_run_sends_before_it_exits(sqlite_url, hook, monkeypatch):
    monkeypatch.setenv("DUETIME_NOTIFY", hook.url)
    app = App(db=sqlite_url)
    app.use_case(lambda: 1 / 0, name="divide")
    app.schedule_after(0, "divide")
    app.run(once=True)
    assert hook.titles == ["use case divide failed"]


def test_that_the_database_is_away_is_told_without_it(postgres, postgres_url, hook):
    with closing(Proxy(postgres.port)) as proxy:
        app, proxy.to = App(db=proxy.url(postgres_url)), free_port()
        with app.running(lease="1s", notify=hook.url):
            eventually(lambda: hook.titles)
            proxy.to = postgres.port
            eventually(lambda: len(hook.titles) > 1)
    assert [title.split(" ", 2)[2] for title in hook.titles[:2]] == [
        "is unhealthy",
        "has recovered",
    ]
    assert "Nothing can fire" in hook.messages[0]["message"]


@on_sqlite
def test_users_text_stays_text(app, mailbox):
    target, error = "a; rm -rf $HOME", "<b>bold</b>\r\nBcc: x@example.com\r\n.\r\né"

    @app.schedule("0 1 * * *", name="<i>é</i>", scope="per_tenant", stagger=0)
    def work():
        raise RuntimeError(error)

    with simulate(app, notify=[mailbox.url, mailbox.url + "&format=html"]) as sim:
        app.tenants.add(target)
        sim.advance("1h")
        [firing] = app.firings()
    (_, plain), (_, html) = mailbox.mails
    assert [to for to, _ in mailbox.mails] == [["ops@example.com"]] * 2
    assert (plain["Subject"], plain["Bcc"]) == ("[duetime] <i>é</i> failed", None)
    text = plain.get_body().get_content()
    assert "RuntimeError: <b>bold</b>" in text
    assert shlex.split(text.rpartition("again: ")[2])[-1] == firing.id
    assert "&lt;b&gt;bold" in html.get_body(["html"]).get_content()


@on_sqlite
def test_an_error_pings_nobody_in_a_chat(app, hook):
    app.schedule("0 1 * * *", name="bill")(lambda: int("@everyone <!channel> <@12>"))
    with simulate(app, notify=hook.url) as sim:
        sim.advance("1h")
    assert "@\u200beveryone <\u200b!channel> <\u200b@12>" in hook.messages[0]["message"]


@on_sqlite
def test_mailto_is_honoured_as_cron_does(app, mailbox, hook, tmp_path):
    (crontab := tmp_path / "jobs.crontab").write_text(
        "CRON_TZ=UTC\n"
        "# name: unset\n0 1 * * * echo no; false\n"
        "5 1 * * * echo unmailed\n"
        "MAILTO=a@example.com, b@example.com\n"
        "# name: chatty\n0 2 * * * echo hello\n"
        "5 2 * * * true\n"
        "MAILTO=root\n"
        "# name: local\n0 3 * * * false\n"
        'MAILTO=""\n'
        "0 4 * * * echo silenced; false\n"
    )
    app.load(crontab)
    assert ["MAILTO" in each.message for each in app.check(notify=hook.url)] == [True]
    assert app.check(notify=mailbox.url) == []
    with simulate(app, notify=[mailbox.url, hook.url]) as sim:
        sim.advance("5h")
    assert hook.titles == ["unset failed", "local failed"]
    assert sorted((to, mail["Subject"]) for to, mail in mailbox.mails) == [
        (["a@example.com"], "[duetime] chatty wrote output"),
        (["b@example.com"], "[duetime] chatty wrote output"),
        (["ops@example.com"], "[duetime] local failed"),
        (["ops@example.com"], "[duetime] unset failed"),
    ]
    assert "hello" in mailbox.mails[1][1].get_body().get_content()


@on_sqlite
def test_a_job_with_a_made_up_name_is_shown_by_its_command(app, hook, tmp_path):
    (crontab := tmp_path / "jobs.crontab").write_text(f"0 * * * * false --password={SECRET}\n")
    app.load(crontab)
    with simulate(app, notify=hook.url) as sim:
        sim.advance("1h")
    assert "Command: false --password=" in hook.messages[0]["message"]
    assert SECRET not in hook.messages[0]["message"]


def test_a_test_message_says_how_each_channel_did(hook, mailbox):
    hook.status = 403
    errors = App().test_alerts([mailbox.url, hook.url])
    assert (errors["E-Mail (URL 1)"], "403" in errors["JSON (URL 2)"]) == (None, True)
    assert mailbox.mails[0][1]["Subject"] == "[duetime] a test"


@pytest.mark.parametrize("notify", [f"nosuch://{SECRET}", SECRET, [], 5])
def test_a_url_that_cannot_be_used_is_refused_unseen(notify):
    with pytest.raises(UsageError, match="notify=") as refusal:
        App().test_alerts(notify)
    assert SECRET not in str(refusal.value)
