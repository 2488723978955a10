from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest

from duetime.model.expressions import evaluate_inputs
from duetime.model.policies import Retry
from duetime.model.work import WorkName
from tests.support.declarations import Declared


@pytest.fixture
def app():
    return Declared()


def job(): ...


def pointed_at(problem):
    place = problem.position
    return place.text[place.column - 1 :][: place.length]


def test_a_schedule_declares_its_use_case_and_elevates_both(app):
    assert app.schedule("every day at 02:30", run_as_sudo=True)(job) is job
    model = app.build()
    assert model.schedules["job"].work == WorkName("use_case", "job")
    assert model.works["use_case", "job"].run_as_sudo


def test_keywords_say_what_a_file_says(app):
    zone = ZoneInfo("Asia/Tokyo")
    app.schedule(every="day", at=time(3, 20), tz=zone, retry={"max_attempts": 3}, grace=90)(job)
    file = Declared().read("""schedule job { every day at 03:20 tz "Asia/Tokyo" grace 90s
        retry { max_attempts 3 } use_case job }""")
    file.use_case(job)
    assert app.build().schedules["job"].definition() == file.build().schedules["job"].definition()


def test_stacked_schedules_share_one_use_case(app):
    app.schedule("@daily", name="A")(app.schedule("@hourly", name="B")(job))
    assert {schedule.work.name for schedule in app.build().schedules.values()} == {"job"}


def test_one_stacked_schedule_does_not_elevate_another(app):
    app.schedule("@daily", name="A", run_as_sudo=True)(app.schedule("@hourly", name="B")(job))
    assert "B does not have run_as_sudo" in app.problem().message


@pytest.mark.parametrize("order", [1, -1])
def test_the_two_decorators_combine_in_either_order(app, order):
    for decorator in [app.use_case(name="Job", retry=Retry(5)), app.schedule("@daily")][::order]:
        assert decorator(job) is job
    assert list(app.build().works) == [("use_case", "Job")]
    assert app.build().schedules["job"].retry == Retry(5)


def test_closures_from_one_factory_take_their_schedules_names(app):
    for name in "AB":

        @app.schedule("@daily", name=name)
        def closure(): ...

    assert [work.name for work in app.build().works] == ["A", "B"]


def test_naming_work_declares_at_once(app):
    app.schedule("@daily", name="A", use_case=app.use_case(job))
    app.schedule("@daily", name="B", bespoke="time:time")
    assert [s.work.name for s in app.build().schedules.values()] == ["job", "time:time"]


def test_inputs_that_are_not_text_stand_for_themselves(app):
    values = {
        "numbers": [1, -2.5, 1e100, True, None, Decimal("1.10")],
        "times": [datetime(2026, 1, 1, tzinfo=UTC), date(2026, 1, 1), timedelta(hours=-1)],
        "table": {"$date": "it's \"\\\n\x00é", "id": UUID(int=1)},
    }
    app.schedule("@daily", name="S", input=values)(lambda **inputs: None)
    assert evaluate_inputs(app.build().schedules["S"].inputs, None) == values


def test_mistakes_are_kept_and_placed_at_their_keywords(app):
    @app.use_case(timeout="soon")
    def first(): ...

    @app.schedule(
        "61 * * * *",
        on_missfire="skip",
        input={"a": "fire.att"},
    )
    def second(a): ...

    assert [pointed_at(problem) for problem in app.problems()] == [
        'timeout="soon"',
        '"61 * * * *"',
        'on_missfire="skip"',
        '"a": "fire.att"',
    ]


@pytest.mark.parametrize(
    ("declare", "expected"),
    [
        (lambda app: app.schedule("@daily"), "names no work"),
        (lambda app: app.schedule(job), "has no cadence"),
        (lambda app: app.schedule([5])(job), "a cadence is text"),
        (lambda app: app.schedule("@daily")(lambda: None), "lambda has no name"),
        (lambda app: app.schedule("@daily", bespoke="time:time")(job), "more than one work"),
        (lambda app: app.schedule("every day", every="week")(job), "given twice"),
        (lambda app: app.schedule("@daily", input={"a": {1}})(job), "of type set"),
        (lambda app: app.schedule("@daily", use_case=job), "is not a use case"),
        (lambda app: app.schedule("@daily", name="S")(lambda: (yield)), "generator"),
        (lambda app: app.use_case(job, isolation="proces"), "Did you mean process?"),
        (lambda app: app.use_case(job, retry=3), "Retry(max_attempts=3)"),
        (lambda app: app.use_case(app.use_case(job)), "declared twice"),
    ],
)
def test_misuse_is_a_problem_at_the_call(app, declare, expected):
    declare(app)
    assert expected in str(app.problem())
    assert app.problem().position.file.endswith("test_python.py")
