"""Explaining what is left of an instant's pruned firings: their numbers, for a time."""

from collections.abc import Collection, Mapping

from duetime.durations import format_duration
from duetime.operations.explain.case import Case
from duetime.operations.explain.explanation import Explanation
from duetime.operations.phrases import tally
from duetime.status import Status
from duetime.times import format_time


def explain_pruned(case: Case) -> Explanation | None:
    """For an instant, or a target of one, that has no firing."""
    return pruned_answer(case, case.pruned.at(case.at)) if case.is_pruned else None


def pruned_answer(case: Case, counts: Mapping[Status, int]) -> Explanation:
    assert case.row is not None and case.row.pruned_through is not None
    how = under_which_setting(case, counts)
    if not counts:
        message = (
            f"History is pruned through {format_time(case.row.pruned_through)}{how}. It was not"
            " dropped and left no dead letter, but the record of how it ended is gone."
        )
    elif case.schedule.group:
        message = f"Its record was pruned{how}. Of that instant's pruned firings: {tally(counts)}."
    else:
        message = f"Its record was pruned{how}. It ended as {' and '.join(counts)}."
    advice = f"To keep history longer, raise {' or '.join(_keys(counts))} on the schedule."
    shown = dict(counts) if case.is_whole_fan_out else {}
    return case.answer("pruned", message, advice, counts=shown)


def under_which_setting(case: Case, statuses: Collection[Status]) -> str:
    """Such as ", under keep_completed 2m". Empty if an older release did the pruning."""
    if not (retention := case.pruned.retention):
        return ""
    lengths = {"keep_completed": retention.completed, "keep_finished": retention.finished}
    settings = (f"{key} {format_duration(lengths[key])}" for key in _keys(statuses))
    return f", under {' and '.join(settings)}"


def _keys(statuses: Collection[Status]) -> list[str]:
    """Those that govern these statuses. With none known, both."""
    keys = {"keep_completed" if each == Status.COMPLETED else "keep_finished" for each in statuses}
    return sorted(keys) or ["keep_completed", "keep_finished"]
