"""Ways in which schedulers are known to fail their users, each with the test that we do not."""

import re
from pathlib import Path

import pytest

TESTS = Path(__file__).parent

KNOWN_FAILURES = {
    "replicas bill each tenant twice": "test_two_replicas_bill_each_tenant_once",
    "02:30 fires twice when the clocks go back": (
        "test_a_daily_berlin_schedule_fires_once_on_each_day_of_a_year"
    ),
    "a burst of due jobs is dropped as missed": "test_three_thousand_timers_due_at_once_all_run",
    "the first instant falls in an outage": "test_the_very_first_instant_can_fall_in_an_outage",
    "a move west bills a date again": "test_a_move_neither_repeats_nor_jumps_over_a_date",
    "a gap collapses the stagger": "test_offsets_are_even_and_still_spread_on_the_night_of_a_gap",
    "a late runner drops the firing": "test_a_runner_eleven_minutes_late_still_fires",
    "run now, twice, runs twice": "test_it_claims_the_latest_due_instant_once",
    "run now lifts a pause": "test_overlap_and_pause_forbid_it",
    "a timer outlives a rollback": "test_every_write_follows_the_callers_transaction",
    "a deploy lifts a pause": "test_a_deploy_does_not_resume_a_paused_schedule",
    "one database error ends the scheduler": (
        "test_a_restart_of_postgres_is_logged_once_and_loses_no_completion"
    ),
    "a dead connection is reused": "test_dropped_connections_are_not_reused",
    "another process's timer goes unnoticed": (
        "test_a_killed_runners_firing_starts_elsewhere_within_two_leases"
    ),
    "a restart resets an interval": "test_a_restart_does_not_shift_a_weekly_interval",
    "a suspended machine oversleeps": "test_a_sleeping_runner_notices_that_the_clock_has_jumped",
    "a wild clock exhausts memory": "test_a_clock_set_to_2200_is_not_believed_until_it_is_trusted",
    "a corrected clock silences jobs": (
        "test_a_cursor_left_in_the_future_is_reported_and_can_be_rewound"
    ),
    "failed jobs keep their memory": "test_failed_work_keeps_none_of_its_memory",
    "it beats while nothing fires": "test_a_runner_that_beats_but_does_not_plan_is_not_ready",
    "many schedules stall the scheduler": "test_ten_thousand_schedules_due_at_once_all_run",
}


@pytest.fixture(scope="module")
def test_names():
    sources = (file.read_text() for file in TESTS.rglob("test_*.py"))
    return {name for source in sources for name in re.findall(r"def (test_\w+)", source)}


def test_each_known_failure_has_its_test(test_names):
    assert {what for what, test in KNOWN_FAILURES.items() if test not in test_names} == set()
