"""The harness, and duetime's own contestants at a tiny size. Nothing here judges speed."""

import pkgutil
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import click
import pytest

from benchmarks import ROOT
from benchmarks.harness.arena import Arena
from benchmarks.harness.isolation import Failure, call_in_fresh_process
from benchmarks.harness.plan import Scenario, Target, Trial
from benchmarks.report import results
from benchmarks.report.publishing import publish, write_report
from benchmarks.report.results import Outcome, Result
from benchmarks.report.verdicts import judge
from benchmarks.scenarios import SCENARIOS
from benchmarks.work.tally import Tally
from benchmarks.work.windows import against_limit

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")

TINY = 0.0001
OURS, SLOW, QUICK = (Trial(name, "") for name in ("ours", "slow", "quick"))


def one_trial_of_each_contestant():
    """With the figures that targets expect of it. The last wins, which has the most to set up."""
    chosen = {}
    for scenario in SCENARIOS.values():
        for trial in [*scenario.also, *(target.ours for target in scenario.targets)]:
            if trial.function.startswith("ours.") and trial.engine != "PostgreSQL":
                targets = [target for target in scenario.targets if target.ours == trial]
                chosen[trial.function] = pytest.param(trial, targets, id=trial.function)
    return list(chosen.values())


def outcomes_of(**figures):
    return {name: Outcome({}, runs) for name, runs in figures.items()}


def save_idle(folder, share, **changes):
    outcomes = {
        "duetime on SQLite": Outcome({"seconds": 4}, [{"share of a core %": share}]),
        "duetime on PostgreSQL": Outcome({"seconds": 4}, failure="HUNG: no answer in 9 s"),
    }
    metadata = {"scale": 1, "runs": 3, "seconds": 60, "date": "2026-01-01"} | changes
    results.save(folder, "idle", Result(outcomes, hardware="2 cores", versions=["X 1"], **metadata))


@pytest.fixture(scope="module")
def arena():
    with closing(Arena(TINY, runs=1, say=print)) as arena:
        yield arena


@pytest.mark.parametrize(("trial", "targets"), one_trial_of_each_contestant())
@pytest.mark.slow
def test_each_of_our_contestants_gives_the_figures_that_its_targets_need(arena, trial, targets):
    outcomes = arena.run(Scenario("smoke", "", also=[trial])).outcomes
    assert outcomes[trial.name].failure is None, outcomes[trial.name].output
    assert outcomes[trial.name].medians
    for target in targets:
        assert judge(replace(target, rivals=()), outcomes).ours >= 0


@pytest.mark.slow
def test_a_trial_runs_on_a_copy_of_a_prepared_postgresql_database(arena, postgres_url):
    [trial] = [t for t in SCENARIOS["pending"].trials if t.name.endswith("PostgreSQL, a million")]
    outcome = arena.run(Scenario("smoke", "", also=[trial])).outcomes[trial.name]
    assert outcome.failure is None, outcome.output


def test_trials_take_turns_and_one_that_crashed_is_not_tried_again():
    weigh = Trial("a", "ours.memory.weigh", sizes={"timers": 2})
    trials = [weigh, replace(weigh, name="b", sizes={}), replace(weigh, name="c")]
    lines = []
    outcomes = Arena(1, runs=2, say=lines.append).run(Scenario("turns", "", also=trials)).outcomes
    assert [line.split("] ")[1][0] for line in lines] == list("abcac")
    assert outcomes["b"].failure.startswith("CRASHED: TypeError")


def test_a_contestant_that_hangs_is_ended_and_reported():
    with pytest.raises(Failure, match="HUNG"):
        call_in_fresh_process("signal.pause", {}, timeout=0.3)


def test_names_of_trials_are_unambiguous_and_ours_exist():
    for scenario in SCENARIOS.values():
        used = [
            *scenario.also,
            *(t for each in scenario.targets for t in (each.ours, *each.rivals)),
        ]
        assert all(trial in scenario.trials for trial in used)
        for trial in used:
            if trial.function.startswith("ours."):
                assert callable(pkgutil.resolve_name(f"benchmarks.{trial.function}"))


def test_a_lost_call_is_not_made_up_for_by_a_repeated_one():
    tally = Tally(3)
    for number in (0, 1, 1):
        tally.record(number)
    with pytest.raises(AssertionError, match="1 items never ran, and 1 ran again"):
        tally.check()


@pytest.mark.parametrize(
    ("starts", "most", "jitter", "share"),
    [
        pytest.param([0, 0.5, 1, 1.5, 2], 2, 0, 100, id="evenly"),
        pytest.param([0, 0, 1, 1], 2, 0, 100, id="in bursts"),
        pytest.param([0, 0, 2, 2], 2, 0, 50, id="at half the rate"),
        pytest.param([1.5, 0.5, 1.25, 0.75, 2.75], 3, 250, 100, id="over, across a whole second"),
    ],
)
def test_starts_are_judged_against_a_limit_in_every_window(starts, most, jitter, share):
    assert list(against_limit(starts, per_second=2).values()) == [most, jitter, share]


def test_medians_are_judged_against_the_best_rival():
    outcomes = outcomes_of(
        ours=[{"x /s": 10}, {"x /s": 1000}, {"x /s": 60}], slow=[{"x /s": 5}], quick=[{"x /s": 20}]
    )
    verdict = judge(Target("", "x /s", OURS, [SLOW, QUICK], at_least=4), outcomes)
    assert (verdict.rival, verdict.ratio, verdict.is_met) == (QUICK, 3, False)


def test_a_pattern_is_judged_by_the_figure_that_does_worst():
    outcomes = outcomes_of(ours=[{"a ms": 90, "b ms": 4}], quick=[{"a ms": 80, "b ms": 2}])
    verdict = judge(Target("", "* ms", OURS, [QUICK], at_most=3), outcomes)
    assert (verdict.figure, verdict.ratio, verdict.is_met) == ("b ms", 2, True)


def test_no_target_is_met_because_a_rival_crashed():
    outcomes = outcomes_of(ours=[{"x /s": 60}], slow=[{"x /s": 5}])
    outcomes["quick"] = Outcome({}, failure="CRASHED: no disk")
    assert judge(Target("", "x /s", OURS, [SLOW, QUICK], at_least=4), outcomes) == "quick CRASHED"


def test_the_report_shows_misses_and_failures(tmp_path):
    save_idle(tmp_path, 2.5)
    text = write_report(tmp_path, with_chart=False)
    assert "| an idle runner, SQLite | 2.5% |  |  | ≤ 1% | **MISSED** |" in text
    assert "**HUNG: no answer in 9 s**" in text
    assert (tmp_path / "results.md").read_text() == text


def test_publishing_replaces_only_what_is_between_the_markers(tmp_path):
    page = tmp_path / "performance.md"
    page.write_text("Before\n<!-- results -->\nstale\n<!-- /results -->\nAfter\n")
    save_idle(tmp_path, 0.5)
    publish(tmp_path, page)
    text = page.read_text()
    assert text.startswith("Before\n<!-- results -->\n")
    assert text.endswith("\n<!-- /results -->\nAfter\n")
    assert "| 0.5% |" in text
    assert "stale" not in text


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [({"scale": 0.02}, "again: idle"), ({"runs": 1}, "again: idle"), ({}, "needs <!-- results")],
)
def test_publishing_refuses_a_rehearsal_or_a_page_with_no_markers(tmp_path, changes, complaint):
    save_idle(tmp_path, 0.5, **changes)
    with pytest.raises(click.ClickException, match=complaint):
        publish(tmp_path, tmp_path / "performance.md")


def test_the_command_adds_to_the_results_that_are_there(tmp_path):
    save_idle(tmp_path, 0.5)
    options = ["--scale", str(TINY), "--runs", "1", "--output", tmp_path]
    argv = [sys.executable, "-m", "benchmarks", "flat-memory", *options]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "| flat-memory | duetime | 100 tenants | 1 |" in done.stdout
    assert "| idle | duetime on SQLite |" in done.stdout
