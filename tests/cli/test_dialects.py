"""Other schedulers' text, through each front door."""

import pytest

from duetime import App, DefinitionError
from duetime.django.celery_beat.crontabs import equal_cron
from duetime.testing import Simulation

SOURCES = {
    "jobs.py": """
        from duetime import App
        app = App()
        app.schedule("0 45 8 ? * 2-6", holidays="US", name="a")(lambda: None)
    """,
    "jobs.sched": """
        command Go { argv ["true"] }
        schedule a { command Go
          cron "0 7 * * ? *" }
    """,
    "jobs.crontab": """
        SHELL=/bin/sh
        # name: a
        */100 * * * * true --secret
    """,
}


@pytest.mark.parametrize(
    ("file", "words"),
    [("jobs.py", "to Quartz"), ("jobs.sched", "to AWS"), ("jobs.crontab", "every 100m")],
)
def test_a_warning_shows_in_check_the_log_and_the_report(duetime, file, words):
    duetime.write(file, SOURCES[file])
    [problem] = duetime.json(f"check -s {file}")["problems"]
    assert (problem["severity"], problem["line"]) == ("warning", 3)
    log = duetime(f"run --once -s {file}").stderr
    assert log.count(words) == 1
    assert "secret" not in log
    findings = duetime.json(f"report -s {file}", status=1)["findings"]
    [finding] = (each for each in findings if each["code"] == "ambiguous_cadence")
    assert finding["schedule"] == "a"
    assert words in str(finding)


def test_a_runner_started_from_python_logs_the_warning(app, caplog):
    app.schedule("0 7 * * ? *", name="a")(lambda: None)
    app.run(once=True)
    assert caplog.text.count("to AWS") == 1


def test_the_cron_key_reads_each_dialect_and_its_zone(app):
    crons = ["CRON_TZ=Asia/Tokyo cron(0 9 ? * 7 *)", "rate(2 days)", "0 0 9 L-28 * ? 2026,2028"]
    fired = []
    for name, cron in zip("abc", crons, strict=True):
        app.schedule(cron=cron, name=name)(lambda fire: fired.append((fire.schedule, fire.at)))
    with Simulation(app, start="2026-01-02T12:00:00Z") as simulation:
        simulation.advance("2d")
    assert sorted(f"{name} {at:%d %H}" for name, at in fired) == ["a 03 00", "b 03 00", "c 03 09"]


def test_a_zone_in_cron_must_agree_with_tz():
    app = App()
    app.schedule(cron="TZ=asia/tokyo 0 9 * * *", tz="Asia/Tokyo", name="a")(lambda: None)
    assert app.check() == []
    app.schedule(cron="TZ=Asia/Tokyo 0 9 * * *", tz="UTC", name="b")(lambda: None)
    assert [each.message for each in app.check()] == ["cron names Asia/Tokyo, but tz another zone"]


def test_a_recurrence_refuses_text_with_a_warning(app):
    app.schedule(scope="per_recurrence", name="a")(lambda: None)
    with Simulation(app, start="2026-01-02T12:00:00Z"):
        with pytest.raises(DefinitionError, match=r"^'0 7 \* \* \? \*' means .* to AWS.*Write"):
            app.recurrences.put("a", "key", "0 7 * * ? *")
        with pytest.raises(DefinitionError, match="every 100m"):
            app.recurrences.check("a", "*/100 * * * *")
        assert list(app.recurrences.list()) == []
        kept = app.recurrences.put("a", "key", "TZ=Asia/Tokyo cron(0 7 * * ? *)")
        assert (kept.tz, f"{kept.next_at:%d %H}") == ("Asia/Tokyo", "02 22")
        # Both day fields must match in Celery, which its converter says with a long step.
        for day, weekday in [("1", "mon"), ("1,15", "mon"), ("13", "sun"), ("13", "sun,fri")]:
            app.recurrences.check("a", equal_cron("0", "9", day, "*", weekday))
