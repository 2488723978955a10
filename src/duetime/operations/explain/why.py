"""What became of an instant, under the revision that was in force then."""

from dataclasses import replace

from duetime.errors import Advice, UsageError
from duetime.model.target import target_id
from duetime.operations.actions.control import require_known
from duetime.operations.actions.requests import require_group
from duetime.operations.context import AppContext
from duetime.operations.explain.case import Case, Past
from duetime.operations.explain.explanation import Explanation
from duetime.operations.explain.fan_out import explain_fan_out
from duetime.operations.explain.recorded import explain_firing
from duetime.operations.explain.recurrences import RecurrencePast, explain_recurrence
from duetime.operations.explain.unrecorded import explain_absence
from duetime.operations.explain.upstream import explain_by_upstream, with_the_unreleased
from duetime.operations.names import stored_name
from duetime.operations.queries.commands import command_of
from duetime.operations.queries.schedules import present
from duetime.store.reports.history import Filter, FiringRow

__all__ = ["Explanation", "explain"]

_INSTANTS_SEARCHED = 100


def explain(
    context: AppContext, name: str, at: int | None = None, target: object = None
) -> Explanation:
    """Without `at`, the latest due instant. It only reads."""
    require_known(context, name)
    source = context.model.schedules.get(name)
    id = "" if target is None else target_id(target)
    with context.store.peek() as tx:
        now = present(context, tx)
        past = Past(tx, stored_name(context, tx, name), source, id, now)
        if tx and not source and not past.terms:
            # It was fired by hand, or given recurrences, from a source that is not this process's.
            newest = _newest_firing(past)
            past.source = tx.schedules.definition(newest.revision or 0) if newest else None
            if not newest and tx.recurrence_sets.get(past.name):
                past.source = tx.schedules.latest_definition(past.name)
        if id and (current := past.schedule_at(now)):
            past.target = current.target_named(id)
        if (then := past.schedule_at(now + 1 if at is None else at)) and then.is_per_recurrence:
            past = RecurrencePast(past)
            at = _latest_due(past) if at is None else at
            return explain_recurrence(past, past.schedule_at(at) or then, at)
        at = _latest_due(past) if at is None else at
        if not (schedule := past.schedule_at(at)):
            raise UsageError(
                f"no runner has declared {name}. "
                + Advice(
                    "Ask an app that declares it.",
                    cli="Name its source with --source.",
                    page="Start the dashboard with its source.",
                )
            )
        case = Case(past, schedule, at)
        return replace(case.with_remark(_answer(case)), command=command_of(context.model, tx, name))


def _answer(case: Case) -> Explanation:
    if case.row and case.is_whole_fan_out:
        if answer := explain_fan_out(case):
            return with_the_unreleased(case, answer, _answer)
    elif case.row and (answer := explain_firing(case)):
        return answer
    if case.target:
        _require_target(case)
    return explain_by_upstream(case, _answer) or explain_absence(case)


def _latest_due(past: Past) -> int:
    """Failing that, the first to come. A cadence with no instants has only its firings."""
    for instant in (past.instant_by(past.now), past.instant_after(past.now)):
        if instant is not None:
            return instant
    newest = _newest_firing(past)
    return newest.instant if newest else past.now


def _newest_firing(past: Past) -> FiringRow | None:
    if past.tx is None:
        return None
    rows = past.tx.history.rows(past.tx.history.latest(Filter(past.name), 1))
    return rows[0] if rows else None


def _require_target(case: Case) -> None:
    """A removed target is known by its firings."""
    require_group(case.schedule)
    if case.member:
        return
    keys = list(case.tx.pruning.last_keys(case.name, _INSTANTS_SEARCHED)) if case.row else []
    if not (keys and case.queries.firings_of(case.name, keys, case.target)):
        raise UsageError(
            f"{case.name} has no {case.kind} {case.target!r}: it was never added, or was removed"
        )
