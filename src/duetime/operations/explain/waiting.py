"""What stands between an instant and its start."""

from dataclasses import replace

from duetime.durations import roughly
from duetime.errors import Advice
from duetime.operations import steps
from duetime.operations.explain.case import Case
from duetime.operations.explain.explanation import Explanation
from duetime.operations.phrases import by_whom_and_why
from duetime.operations.queries.holds import limits_in_words
from duetime.operations.readiness.survey import Survey
from duetime.times import format_time

START_A_RUNNER = "Start a runner that declares it: " + Advice("app.run()", cli="duetime run")


def for_the_switch(case: Case) -> Explanation | None:
    """None unless the schedule is switched off now."""
    row = case.row
    if row and row.paused_at is not None:
        message = (
            "It is waiting for a pause to end. The schedule was paused at"
            f" {format_time(row.paused_at)} {by_whom_and_why(row)}."
        )
        advice = "To run it: " + steps.resume(case.name, catch_up=True)
        return case.answer("waiting", message, advice, "pause")
    if row and not row.enabled:
        message = "It is waiting, because the schedule now has `enabled false`."
        return case.answer("waiting", message, "Remove that, and deploy.", "pause")
    return None


def to_start(case: Case, due_at: int) -> Explanation:
    """For a firing that nothing holds back but time, or the want of a runner or a slot."""
    if case.at > case.now and due_at > case.now:
        message = f"It is still in the future, and is due {coming(case, max(case.at, due_at))}."
        return or_for_a_runner(case, case.answer("waiting", message, "", "future"))
    if due_at > case.now:
        message = f"It is waiting for its stagger, and is due {coming(case, due_at)}."
        return or_for_a_runner(case, case.answer("waiting", message, "", "stagger"))
    delay = f"It has been due for {roughly(case.now - due_at)}"
    if not case.has_runner:
        message = f"{delay}, and is waiting for a runner: no live one declares the schedule."
        return case.answer("waiting", message, START_A_RUNNER, "runner")
    if limits := Survey(case.tx).held.get(case.name):
        message = f"{delay}, and is waiting for {limits_in_words(limits)}."
        return case.answer("waiting", message, "It starts as that allows.", "limit")
    message = f"{delay}, and is waiting for a free slot."
    most = (case.past.schedule_at(case.now + 1) or case.schedule).max_concurrency
    if most is not None and case.tx.claims.count_running(case.name) >= most:
        message += f" The schedule is at its max_concurrency of {most}."
    return case.answer("waiting", message, steps.SEE_THE_REPORT, "slot")


def or_for_a_runner(case: Case, answer: Explanation) -> Explanation:
    if case.has_runner:
        return answer
    message = f"{answer.message} No live runner declares the schedule."
    return replace(answer, message=message, advice=START_A_RUNNER)


def coming(case: Case, time: int) -> str:
    return f"at {format_time(time)}, in {roughly(time - case.now)}"
