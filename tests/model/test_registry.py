from datetime import datetime
from uuid import UUID

import pytest

from duetime.cadence import parse_cron
from duetime.durations import MINUTE
from duetime.model.policies import Retry
from duetime.model.schedule import Schedule
from duetime.model.work import WorkName
from tests.support.declarations import Declared

PLAIN = WorkName("use_case", "Plain")


@pytest.fixture
def app():
    app = Declared()
    app.use_case(name="Plain", retry=Retry(4), timeout="5m")(lambda: None)
    app.use_case(name="Sudo", run_as_sudo=True)(lambda: None)

    @app.use_case(name="Typed")
    def typed(at: datetime, number: int = 0, key: UUID | None = None): ...

    return app


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("use_case Plian", "Did you mean Plain?"),
        ("command Plain", "Did you mean use_case Plain?"),
        ("", "names no work"),
        ("use_case Plain command Other", "more than one work"),
        ('use_case Plain tz "Europe/Berln"', "Did you mean Europe/Berlin?"),
        ("use_case Plain on_misfire run_al", "Did you mean run_all?"),
        ("use_case Plain max_concurrency 0", "max_concurrency cannot be 0"),
        ("use_case Plain timeout 0s", "timeout cannot be zero"),
        ("use_case Plain grace 2 huors", "not a duration"),
        ("use_case Plain enabled maybe", "true or false"),
        ("use_case Plain retry { backoff linar }", "Did you mean linear?"),
        ("use_case Plain run_as_sudo", "but its use case Plain does not"),
        ("use_case Sudo", "but its use case Sudo does"),
        ('bespoke "time:time" run_as_sudo', "a bespoke cannot be elevated"),
        ("use_case Plain on_misfire run_all on_overlap skip", "discard the catch-up"),
        ("use_case Plain tz target", "Add scope per_tenant"),
        ("use_case Plain scope per_tenant stagger 24h", "reaches the next instant"),
        ("use_case Typed", "needs the input at"),
        ('use_case Typed input { at: "fire.id" }', "input at does not fit"),
        ('use_case Typed input { at: "fire.at", numbr: "1" }', "Did you mean number?"),
        ('use_case Typed input { at: "fire.at - 1" }', "cannot work out a time - an int"),
        ('use_case Typed input { at: "tenant.data.at" }', "there is no tenant"),
        ('use_case Typed scope per_tenant input { at: "tenant.id" }', "an id is text"),
    ],
)
def test_one_mistake_is_one_problem(app, keys, expected):
    problem = app.read(f"schedule S {{ every day {keys} }}").problem()
    assert expected in str(problem)
    assert problem.position.column > 1


def test_values_that_only_a_firing_can_tell_are_not_refused(app):
    app.read("""schedule S { every day scope per_tenant stagger 1h use_case Typed input {
        at: "tenant.data.since + duration('1h')", number: "tenant.id", key: "tenant.id" } }""")
    assert app.build().warnings == ()


def test_warnings_do_not_stop_a_build(app):
    app.read("""schedule S { every day starting "2026-01-01" scope per_tenant
        use_case Typed input { at: "fire.previous_at" } }""")
    crowded, first = app.build().warnings
    assert "no stagger" in crowded.message
    assert "null at the first firing" in first.message


def test_a_schedule_takes_what_it_does_not_say_from_its_work(app):
    app.read("""schedule A { every day use_case Plain on_misfire run_all }
        schedule B { every day use_case Plain timeout 1m retry { max_attempts 2 } }""")
    a, b = app.build().schedules.values()
    assert (a.retry.max_attempts, a.timeout, a.on_overlap) == (4, 5 * MINUTE, "queue")
    assert (b.retry.max_attempts, b.timeout, b.on_overlap) == (2, MINUTE, "skip")


@pytest.mark.parametrize("name", ["", "x" * 201, "timer:x", "a\nb", 7])
def test_bad_names_are_refused(app, name):
    app.schedule("@daily", name=name, use_case="Plain")
    assert "name" in app.problem().message


def test_a_duplicate_names_both_places(app):
    app.read("schedule S { every day use_case Plain }\nschedule S { every 1h use_case Plain }")
    assert str(app.problem()).startswith(
        "jobs.sched:2:10: schedule S is declared twice; the first is at jobs.sched:1:10"
    )


def test_built_schedules_are_checked_and_can_be_removed(app):
    registry = app._registry
    for _ in range(2):
        registry.add_schedule(Schedule(name="S", rule=parse_cron("@daily"), work=PLAIN))
    assert "declared twice" in app.problem().message
    registry.remove(["S"], [PLAIN])
    assert not app.build().schedules
    assert PLAIN not in app.build().works


def test_the_model_is_kept_until_something_changes(app):
    model = app.build()
    assert app.build() is model
    app.schedule("@daily", use_case="Plain")
    assert list(app.build().schedules) == ["Plain"]


def test_merging_twice_adds_nothing(app):
    app._registry.set_tenant_source(list)
    other = Declared()
    other._registry.merge(app._registry)
    other._registry.merge(app._registry)
    assert (len(other.build().works), other.build().tenant_source) == (3, list)
    other._registry.set_tenant_source(tuple)
    assert "tenant source is declared twice" in other.problem().message
