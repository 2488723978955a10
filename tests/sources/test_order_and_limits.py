"""Declaring after and limits, in files and in Python."""

import pytest

from duetime import App, DefinitionError

WORK = 'command work { argv ["true"] }\n'
BILL = 'schedule bill { every day at 02:30 tz "Asia/Tokyo" command work }\n'


def load(tmp_path, text):
    (tmp_path / "a.sched").write_text(WORK + text)
    app = App()
    app.load(tmp_path / "a.sched")
    return app._context.model


def test_a_file_declares_them_in_any_order(tmp_path):
    model = load(
        tmp_path,
        """schedule summarise { after charge  after_outcome finished  limit psp  gateway post }
        gateway post { post "http://localhost/x"  limit mail }
        limit psp { rate "50/s"  max_concurrency 10 }
        LIMIT mail { rate "5 per 10 minutes" }
        schedule bill { every day at 02:30 tz "Asia/Tokyo" formerly charge command work }""",
    )
    follower = model.schedules["summarise"]
    assert (follower.after, follower.tz, follower.on_overlap) == ("bill", "Asia/Tokyo", "queue")
    assert follower.rule == model.schedules["bill"].rule
    assert model.limits_of("summarise") == ["mail", "psp"]
    assert list(map(str, model.limits.values())) == ["50/s and 10 at once", "5/10m"]


def test_the_new_keys_are_still_names_where_they_were(tmp_path):
    model = load(
        tmp_path,
        """command limit { argv ["true"] }
        schedule after { every 1h
            systems after, limit
            command limit
            input {
                limit "5"
                after "6"
            }
        }""",
    )
    schedule = model.schedules["after"]
    assert (schedule.systems, schedule.work.name) == (("after", "limit"), "limit")
    assert (schedule.inputs, schedule.limit) == ((("limit", "5"), ("after", "6")), None)


@pytest.mark.parametrize(
    ("text", "cause", "fix"),
    [
        ("schedule s { after bil command work }", "no schedule of that name", "mean bill"),
        ("schedule s { after s command work }", "cycle", "a cadence"),
        ("schedule s { after bill every 1h command work }", "a cadence of its own", "Remove"),
        ('schedule s { after bill tz "UTC" command work }', "another zone", "Asia/Tokyo"),
        ("schedule s { after bill scope per_tenant command work }", "is global", "Give both"),
        ("schedule s { after bill scope per_recurrence command work }", "per_recurrence", "timer"),
        ("schedule s { every 1h after_outcome finished command work }", "no after", "Name its"),
        ("schedule s { every 1h limit psp command work }", "no limit named 'psp'", "app.limit"),
        ('command c { argv ["true"] limit psp }', "no limit named 'psp'", "limit block"),
        ("limit psp { }", "limits nothing", "50/s"),
        ("limit psp { max_concurrency 1 } limit psp { max_concurrency 2 }", "twice", ""),
        ('limit psp { rate "0/s" }', "rate cannot be", "pause it"),
        ('limit psp { rate "0.5/s" }', "rate cannot be", "whole N"),
        ('limit psp { rate "5/60" }', "rate cannot be", "N/DURATION"),
        ('limit psp { rate "5/1ms" }', "rate cannot be", "10ms to 31d"),
        (
            "schedule s { every 1h on_misfire run_all on_overlap replace command work }",
            "would discard the catch-up",
            "queue or allow",
        ),
    ],
)
def test_a_mistake_is_refused_once_with_its_line(tmp_path, text, cause, fix):
    with pytest.raises(DefinitionError) as refusal:
        load(tmp_path, BILL + text)
    [problem] = [each for each in refusal.value.problems if not each.warning]
    assert (cause in problem.message, fix in problem.fix, problem.position.line) == (True, True, 3)


def test_a_cycle_is_spelt_out_and_its_followers_are_not_blamed():
    app = App()
    for name, upstream in ["ab", "bc", "ca", "da"]:
        app.schedule(after=upstream, name=name)(lambda: None)
    with pytest.raises(DefinitionError) as refusal:
        app.schedules()
    assert [each.message.partition(": ")[2] for each in refusal.value.problems] == [
        "a after b after c after a",
        "b after c after a after b",
        "c after a after b after c",
    ]
    assert all(__file__.endswith(each.position.file) for each in refusal.value.problems)
