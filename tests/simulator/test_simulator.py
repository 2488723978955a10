import subprocess
import sys
from contextlib import ExitStack, closing
from itertools import product
from pathlib import Path

import pytest

from tests.simulator.alerts.world import AlertWorld
from tests.simulator.database import Database
from tests.simulator.holidays.world import HolidayWorld
from tests.simulator.model.history import RECURRING
from tests.simulator.order.world import OrderWorld
from tests.simulator.plants import PLANTS
from tests.simulator.world import simulate

pytestmark = pytest.mark.slow


@pytest.fixture
def database(db):
    with closing(Database(db)) as database:
        yield database


def python(*arguments):
    root = Path(__file__).parents[2]
    return subprocess.run([sys.executable, *arguments], cwd=root, capture_output=True, text=True)


def test_a_few_hundred_faults_break_no_promise(database):
    for seed in [5] if database.location.is_postgres else [2, 4]:
        outcome = simulate(database, seed)
        assert outcome.violations == [], f"seed {seed}"
        assert RECURRING in {firing.queue for firing in outcome.records.firings}


def test_an_occurrence_fires_once_whenever_its_holidays_change(database):
    """Any change to the engine reshuffles the runs, so it goes on until each case has come up."""
    kinds = product(["added", "removed"], ["before", "between", "after"])
    whose = ["schedule"] if database.location.is_postgres else ["schedule", "recurrence"]
    unseen = {f"{each}: {what} {when}" for what, when in kinds for each in whose}
    unseen.add("returns to older data")
    for seed in range(2 if database.location.is_postgres else 8, 20):
        outcome = simulate(database, seed, HolidayWorld)
        assert outcome.violations == [], f"seed {seed}"
        if not (unseen := unseen - set(+outcome.cases)):
            break
    assert not unseen


def test_followers_limits_and_replacements_keep_their_promises(database):
    outcome = simulate(database, 4, OrderWorld)
    assert outcome.violations == []
    for case in ("releases: a target after its own", "claims under a limit"):
        assert outcome.cases[case], f"there were no {case}"


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_each_channel_is_told_of_each_trouble_once(database):
    outcome = simulate(database, 2, AlertWorld)
    assert outcome.violations == []
    assert outcome.cases["messages"]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_planted_bug_in_alerts_is_caught(database):
    with PLANTS["alert-sent-by-all"]():
        outcomes = (simulate(database, seed, AlertWorld) for seed in range(1, 20))
        assert any("was told twice" in each for outcome in outcomes for each in outcome.violations)


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_seed_gives_the_same_trace_whatever_ran_before(database):
    first, other, again = (simulate(database, seed) for seed in (6, 7, 6))
    assert first == again
    assert first.trace != other.trace


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        ("unfenced-completion", "its work's row is there"),
        ("no-auditor", "is still running"),
        ("cursor-before-firing", "has no firing"),
        ("dropped-catch-up", "has no firing"),
        ("double-catch-up", "one outage was caught up"),
        ("edit-fires-at-once", "which was not owed"),
        ("new-input-for-old-instant", "has the input and owner"),
        ("edit-loses-due-instant", "has neither firing nor ledger entry"),
        ("move-repeats-wall-times", "which was not owed"),
        ("firing-after-removal", "was made after its recurrence was removed"),
    ],
)
def test_a_planted_bug_is_caught(database, plant, symptom):
    with PLANTS[plant]():
        violations = (each for seed in range(1, 30) for each in simulate(database, seed).violations)
        assert any(symptom in violation for violation in violations)


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("plant", "symptom"),
    [
        ("holiday-fires-twice", "fired, but no occurrence was owed then"),
        ("holiday-never-fires", "never fired"),
        ("holiday-unrecorded", "but the ledger has"),
    ],
)
def test_a_planted_bug_in_a_change_of_holidays_is_caught(database, plant, symptom):
    with PLANTS[plant]():
        outcomes = (simulate(database, seed, HolidayWorld) for seed in range(1, 20))
        assert any(symptom in each for outcome in outcomes for each in outcome.violations)


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    ("first_seed", "symptoms"),
    [
        (
            1,
            {
                "follower-early": "was released early",
                "follower-doubled": "was made twice",
                "rate-forgets": "claims in one period",
                "beside-replacement": "ran beside",
            },
        ),
        (
            1,
            {
                "upstream-untrue": "of its upstream, not",
                "places-uncounted": "running at once",
                "replaced-by-itself": "no newer firing",
            },
        ),
        (1, {"counted-twice": "the record of"}),
        (6, {"follower-lost": "was never released"}),
    ],
)
def test_planted_bugs_in_order_and_limits_are_caught(database, first_seed, symptoms):
    """To save time, bugs share a run where none can cause another's symptom."""
    unseen = set(symptoms.values())
    with ExitStack() as stack:
        for plant in symptoms:
            stack.enter_context(PLANTS[plant]())
        for seed in range(first_seed, first_seed + 20):
            violations = "\n".join(simulate(database, seed, OrderWorld).violations)
            if not (unseen := {symptom for symptom in unseen if symptom not in violations}):
                break
    assert not unseen


def test_a_failure_prints_a_command_that_replays_it_in_another_process():
    simulator = ("-m", "tests.simulator")
    failed = python(*simulator, "--plant", "dropped-catch-up", "--faults", "5000")
    replayed = python(*simulator, *failed.stdout.split('ARGS="')[1].strip('"\n').split())
    assert (failed.returncode, replayed.returncode) == (1, 1)
    assert failed.stdout.splitlines()[3:] == replayed.stdout.splitlines()[3:]


def test_the_model_shares_no_code_with_the_engine():
    modules = "sys" + "".join(
        f", tests.simulator.model.{m}" for m in ("alerts", "holidays", "order")
    )
    assert python("-c", f"import {modules}; sys.exit('duetime' in sys.modules)").returncode == 0
