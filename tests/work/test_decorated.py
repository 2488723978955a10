"""Work behind decorators that supply some of its arguments."""

import asyncio
from datetime import timedelta
from functools import wraps
from unittest import mock

import pytest

from duetime import App, DefinitionError, Retry
from duetime.testing import Simulation


def by_name(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function(*args, session="supplied", **kwargs)

    return wrapper


def by_position(function):
    @wraps(function)
    def wrapper(*args, **kwargs):
        return function("supplied", *args, **kwargs)

    return wrapper


def awaiting(function):
    @wraps(function)
    async def wrapper(*args, **kwargs):
        result = function(*args, session="supplied", **kwargs)
        return await result if asyncio.iscoroutine(result) else result

    return wrapper


def passing_on(function):
    return wraps(function)(lambda *args, **kwargs: function(*args, **kwargs))


DECORATORS = {
    "by name": by_name,
    "by position": by_position,
    "awaiting": awaiting,
    "patch": mock.patch("os.getlogin", new_callable=lambda: "supplied"),
    "stacked": lambda function: passing_on(by_position(passing_on(function))),
}


def plain(session, fire, keep: timedelta):
    return [session, fire.attempt, keep]


async def coroutine(session, fire, keep: timedelta):
    return plain(session, fire, keep)


def run(function, *inputs):
    app = App()
    app.use_case(function, name="job", keep_result=True, retry=Retry(max_attempts=2))
    with Simulation(app) as sim:
        timers = [app.schedule_after(0, "job", input=input) for input in inputs]
        sim.advance(0)
        return [app.firing(timer.id) for timer in timers]


@pytest.mark.parametrize("function", [plain, coroutine])
@pytest.mark.parametrize("name", DECORATORS)
def test_it_may_supply_a_parameter_and_what_nothing_supplies_fails_for_good(name, function):
    whole, lacking = run(DECORATORS[name](function), {"keep": "1h"}, {})
    assert whole.result == ["supplied", 1, timedelta(hours=1)]
    assert lacking.status == "dead"
    assert "needs the input keep" in lacking.error and "session" not in lacking.error


@pytest.mark.parametrize(
    ("input", "cause"), [({"keep": "x"}, "not fit"), ({"kep": 1}, "mean keep")]
)
def test_the_inputs_that_are_given_are_still_checked(input, cause):
    with pytest.raises(DefinitionError, match=cause):
        run(by_name(plain), input)


def test_a_schedule_is_accepted():
    app = App()
    app.schedule("every day", name="tidy")(by_name(lambda session: None))
    assert app.check() == []


def test_positional_only_parameters_follow_the_one_supplied():
    [firing] = run(by_position(lambda session, count, /: [session, count]), {"count": 2})
    assert firing.result == ["supplied", 2]


def test_a_wrapper_gets_what_it_names_itself():
    @wraps(lambda: None)
    def wrapper(fire, *args, tenant, **kwargs):
        return [fire.attempt, tenant]

    assert run(passing_on(wrapper), {"tenant": "acme"})[0].result == [1, "acme"]


def test_a_wrapper_that_spells_out_its_parameters_hides_the_others():
    spelt_out = wraps(plain)(lambda keep: keep)
    assert run(passing_on(spelt_out), {"keep": "1h"})[0].result == timedelta(hours=1)
    with pytest.raises(DefinitionError, match="needs the input keep"):
        run(spelt_out, {})


def test_the_works_own_type_error_is_left_alone():
    [firing] = run(by_name(lambda session: plain()), {})
    assert (firing.status, "TypeError: plain() missing" in firing.error) == ("pending", True)


def test_a_wrapper_may_take_an_input_in_place_of_the_functions():
    def work(order):
        seen.append(order)

    @wraps(work)
    def loading(order_id, *args, **kwargs):
        return work({"id": order_id}, *args, **kwargs)

    app, seen = App(), []
    app.use_case(loading)
    with Simulation(app) as sim:
        app.schedule_after(0, loading, input={"order_id": 7})
        sim.advance(0)
    assert seen == [{"id": 7}]
