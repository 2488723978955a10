"""Each statement that specifies in-memory timers, and the test that holds it."""

import ast
from pathlib import Path

TEST_OF = {
    "A timer can be set for a Unix time, and runs once": (
        "test_unix_timer_runs_once_when_its_time_is_reached"
    ),
    "A timer can be set after a delay, fractions and zero included": (
        "test_delay_may_be_fractional_or_zero"
    ),
    "A delay below zero is refused": ("test_bad_values_are_refused"),
    "A time already past is run, not dropped": ("test_past_time_runs_at_the_next_step"),
    "Times use the wall clock and delays the runtime clock": (
        "test_only_unix_timers_follow_a_wall_clock_jump"
    ),
    "Nothing else needs to be installed": (
        "test_import_loads_only_timers_and_the_standard_library"
    ),
    "Instances are isolated, and ids are local to each": ("test_instances_share_nothing"),
    "Starting twice answers false the second time": (
        "test_start_and_stop_say_whether_they_changed_anything"
    ),
    "One can ask whether it is running": ("test_start_and_stop_say_whether_they_changed_anything"),
    "There is never a second loop": ("test_racing_starts_and_stops_leave_one_loop"),
    "It can start itself when created": (
        "test_auto_start_dispatches_on_the_system_clock_without_polling"
    ),
    "The poll interval sets how often it looks": (
        "test_polling_notices_a_silent_jump_and_outlives_a_failing_clock"
    ),
    "Stopping keeps timers, and the overdue run on restart": (
        "test_stop_keeps_timers_and_restart_runs_the_overdue"
    ),
    "Stop, clear and destroy leave running callbacks alone": (
        "test_running_callback_is_never_interrupted"
    ),
    "A step dispatches all that is due, and counts it": ("test_timers_agree_with_a_naive_list"),
    "Callbacks of a step run independently": ("test_callbacks_of_one_step_run_side_by_side"),
    "One callback cannot hold up the rest": (
        "test_blocking_callbacks_delay_no_other_in_a_big_batch"
    ),
    "On one clock, order is by time and then by id": ("test_due_timers_start_by_time_then_by_id"),
    "Across clocks, order is by id": ("test_between_clocks_the_older_timer_starts_first"),
    "Cancelling takes a handle or an id, and is true only once": (
        "test_cancel_succeeds_once_by_handle_or_id"
    ),
    "A timer that has begun cannot be cancelled": (
        "test_running_or_finished_timer_cannot_be_cancelled"
    ),
    "Any value can be a target, whose timers are cancelled together": (
        "test_any_value_groups_timers"
    ),
    "Pending timers are counted in all or by target": ("test_any_value_groups_timers"),
    "A target's timers stay until someone cancels them": (
        "test_target_lives_until_its_timer_is_cancelled"
    ),
    "Cancelling by time is exact, for Unix timers only": (
        "test_cancel_at_matches_exact_unix_times_and_optionally_a_target"
    ),
    "Clearing cancels all that is pending": (
        "test_clear_cancels_everything_and_leaves_timers_usable"
    ),
    "Destroying stops, cancels, is final and may be repeated": (
        "test_destroy_stops_cancels_and_refuses_further_work"
    ),
    "A handle gives its id, target, name and metadata": ("test_handle_reports_what_it_was_given"),
    "A handle gives its Unix due time and clock": ("test_time_takes_any_form"),
    "A handle gives its runtime due time and clock": ("test_delay_takes_any_duration_form"),
    "A handle gives its status, and whether it is pending": (
        "test_status_moves_from_pending_through_running_to_completed"
    ),
    "The error handler gets the timer and a traceback": (
        "test_failure_reaches_on_error_and_harms_no_other_timer"
    ),
    "A failure marks its own timer and no other": (
        "test_failure_reaches_on_error_and_harms_no_other_timer"
    ),
    "Without a handler, a failure is a warning": ("test_failure_is_logged_without_on_error"),
    "The three task calls are aliases, and adding gives a handle": (
        "test_task_spellings_schedule_and_cancel"
    ),
    "Timers end with the process": ("test_timers_never_keep_the_interpreter_alive"),
}


def test_every_statement_names_a_test_that_exists():
    defined = {
        node.name
        for path in Path(__file__).parent.glob("test_*.py")
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.FunctionDef)
    }
    assert {statement: test for statement, test in TEST_OF.items() if test not in defined} == {}
