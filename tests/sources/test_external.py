from datetime import timedelta
from pathlib import Path

import pytest
from celery import Celery, schedules

from duetime import App
from duetime.cadence import load_zone
from duetime.durations import MINUTE, SECOND
from duetime.errors import DefinitionError
from duetime.model.policies import Retry
from duetime.model.secrets import Env
from duetime.sources.external import ExternalDeclarations
from duetime.sources.sched import declare_sched
from duetime.testing import Simulation
from duetime.times import format_time, parse_time
from tests.support.fires import FakeFire


class Declared(ExternalDeclarations):
    def _load_lua(self, folder):
        raise AssertionError("these tests have no Lua")

    def build(self, text=""):
        declare_sched(self._registry, text, Path("work.sched"))
        return self._registry.build()


def test_a_file_and_python_declare_the_same_command(tmp_path):
    app = Declared()
    options = {"cwd": tmp_path, "env": {"A": "b"}, "timeout": "5m", "retry": Retry(3)}
    app.command("One", shell="echo $A; pwd", **options)
    model = app.build(f"""command Two {{
        shell "echo $A; pwd"  cwd "{tmp_path}"  env {{ A: "b" }}
        timeout 5m  retry {{ max_attempts 3 }} }}""")
    assert len(model.works) == 2
    for work in model.works.values():
        work.run(fire := FakeFire(), {})
        assert fire.output == f"b\n{tmp_path.resolve()}\n"
        assert (work.timeout, work.retry) == (5 * MINUTE, Retry(3))


def test_gateways_are_declared_without_their_secrets():
    app = Declared()
    app.gateway("Hook", put=Env("UNSET_URL"), headers={"X-Key": Env("UNSET_KEY")})
    hook, charge, digest = app.build("""
        gateway Billing.Charge { post "https://billing.example/c" header "A" env "UNSET_AUTH" }
        gateway Mail.Digest { celery "mail.send_digest" broker env "UNSET_BROKER" }
    """).works.values()
    assert (hook.method, charge.method, charge.timeout) == ("PUT", "POST", 30 * SECOND)
    assert "UNSET_KEY, UNSET_URL" in str(hook.refusal())
    assert Path(hook.position.file).name == "test_external.py"
    assert "work.sched:2" in str(charge.refusal())
    assert "UNSET_BROKER" in str(digest.refusal())


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("command A { }", "does not say what to do"),
        ("command A { argv [] }", "argv must be a list"),
        ('command A { argv ["a"] shell "b" }', "shell cannot be combined with argv"),
        ('command A { argv ["a\\u0000"] }', "holds a NUL"),
        ('command A { shell "a" timeout 0s }', "timeout cannot be zero"),
        ('gateway A { celery "t" }', "has no broker"),
        ('gateway A { post "ftp://me:hunter22@host" }', "post takes a URL"),
        ('gateway A { post "http://h" queue q }', "queue cannot be combined with post"),
        ('gateway A { get "http://h" retry_statuses 409, 200 }', "400 to 599, not '200'"),
        ('gateway A { get "http://h" retry_statuses 4xx }', "400 to 599, not '4xx'"),
        ('gateway A { get "http://h" proxy "socks5://me:hunter22@h" }', "takes a proxy's URL"),
        ('gateway A { get "http://h" proxy "http://me:1/hunter22@h" }', "Percent-encode"),
        ("gateway A { get 'http://h' proxy hunter22@h }", "expected quoted text"),
        ('gateway A { celery t broker "b" proxy "http://h" }', "proxy cannot be combined"),
        ('gateway A { get "http://h" header "K: hunter22" "" }', "HTTP forbids"),
        ('gateway A { get "http://h" header "K" "hunter22\\nB: c" }', "one line of ASCII"),
        ('gateway A { get "http://h?key=hunter22" retry { max_attempts 0 } }', "max_attempts"),
        ('command A { shell "a" env { KEY: "hunter22" } run_as_sudo maybe }', "true or false"),
    ],
)
def test_a_mistake_is_one_placed_problem_that_shows_no_secret(block, message):
    with pytest.raises(DefinitionError, match=message) as caught:
        Declared().build(f"{block}\nschedule S {{ every day {block.split()[0]} A }}")
    assert [problem.position.line for problem in caught.value.problems] == [1]
    assert "hunter22" not in str(caught.value)


def test_a_block_that_cannot_be_parsed_still_has_its_settings_checked():
    with pytest.raises(DefinitionError) as caught:
        Declared().build("command A {\n shell dump\n retry { backoff slowly }\n}")
    assert [problem.position.line for problem in caught.value.problems] == [2, 3]


def test_one_string_is_not_an_argument_list():
    app = Declared()
    app.command("Dump", "pg_dump app")
    with pytest.raises(DefinitionError, match="use shell instead"):
        app.build()


def adopt(celery):
    app = Declared()
    app.load_celery_beat(celery)
    return app.build().schedules


def beat(entries, **settings):
    celery = Celery(broker="memory://", set_as_current=False)
    entries = {name: {"task": "t"} | entry for name, entry in entries.items()}
    celery.conf.update(beat_schedule=entries, **settings)
    return celery


@pytest.mark.parametrize(
    ("when", "first"),
    [
        (schedules.crontab(0, 9, day_of_month=13, day_of_week="fri"), "2026-02-13T08:00:00Z"),
        (schedules.crontab("*/20", "22-2"), "2026-01-01T00:20:00Z"),
        (schedules.crontab(0, 0, day_of_week="sun", month_of_year="*/6"), "2026-01-03T23:00:00Z"),
        (timedelta(days=1), "2026-01-02T00:00:00Z"),
        (30.0, "2026-01-01T00:00:30Z"),
        (schedules.schedule(90), "2026-01-01T00:01:30Z"),
    ],
)
def test_beat_entries_keep_their_times(when, first):
    schedule = adopt(beat({"an entry": {"schedule": when}}, timezone="Europe/Berlin"))["an entry"]
    instant = schedule.rule.after(parse_time("2026-01-01T00:00:00Z"), load_zone(schedule.tz))
    assert format_time(instant) == first
    assert schedule.on_overlap == "allow"


@pytest.mark.parametrize(("deadline", "sent"), [(None, 2), (3600, 2), (600, 1)])
def test_the_starting_deadline_holds_for_crontabs_alone(deadline, sent):
    entries = {"cron": {"schedule": schedules.crontab(0, 1)}, "interval": {"schedule": 3600}}
    app = App()
    app.load_celery_beat(beat(entries, beat_cron_starting_deadline=deadline))
    with Simulation(app, "2026-01-01T00:30:00Z") as sim:
        sim.outage("1h")
        sim.advance("1m")
        completed = [firing.schedule for firing in app.firings(status="completed")]
    assert len(completed) == sent
    assert "interval" in completed


@pytest.mark.parametrize("deadline", [0, -1, "soon"])
def test_a_starting_deadline_that_cannot_be_met_is_a_warning(deadline):
    app, entries = Declared(), {"cron": {"schedule": schedules.crontab()}}
    app.load_celery_beat(beat(entries, beat_cron_starting_deadline=deadline))
    model = app.build()
    assert model.schedules["cron"].start_within is None
    assert "beat_cron_starting_deadline is" in str(*model.warnings)


def test_entries_added_by_a_hook_are_adopted():
    celery = beat({})

    @celery.on_after_finalize.connect
    def add(sender, **_):
        sender.add_periodic_task(10, sender.signature("t", args=(1,)), name="hooked")

    assert list(adopt(celery)) == ["hooked"]


def test_entries_that_cannot_be_kept_are_refused_by_name():
    class Workdays(schedules.crontab):
        pass

    refused = {
        # Its constructor needs an astronomy package.
        "sunrise": {"schedule": object.__new__(schedules.solar)},
        "subclass": {"schedule": Workdays()},
        "rounded": {"schedule": 60, "relative": True},
        "own clock": {"schedule": schedules.crontab(nowfun=print)},
        "fixed id": {"schedule": 60, "options": {"task_id": "x"}},
        "bare args": {"schedule": 60, "args": "x"},
        "zero": {"schedule": 0},
    }
    with pytest.raises(DefinitionError) as caught:
        adopt(beat({"fine": {"schedule": 60}} | refused))
    assert [problem.message.split("'")[1] for problem in caught.value.problems] == list(refused)
