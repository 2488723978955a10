"""What became of an instant, under the revision that was in force then."""

from duetime.errors import UsageError
from duetime.model.target import target_id
from duetime.operations.control import require_known
from duetime.operations.inquest.case import Case, Past
from duetime.operations.inquest.explanation import Explanation
from duetime.operations.inquest.recorded import explain_fan_out, explain_firing
from duetime.operations.inquest.unrecorded import explain_absence
from duetime.operations.requests import require_group
from duetime.operations.schedules import present
from duetime.operations.site import Site
from duetime.store.history import FiringRow

__all__ = ["Explanation", "explain"]

_INSTANTS_SEARCHED = 100


def explain(site: Site, name: str, at: int | None = None, target: object = None) -> Explanation:
    """Without `at`, the latest due instant. It only reads."""
    require_known(site, name)
    source = site.model.schedules.get(name)
    id = "" if target is None else target_id(target)
    with site.store.peek() as tx:
        now = tx.now if tx else present(site)
        past = Past(tx, name, source, id, now)
        if tx and not source and not past.terms and (newest := _newest_firing(past)):
            # Only ever fired by hand, from a source that is not this process's.
            past.source = tx.schedules.definition(newest.revision or 0)
        if id and (current := past.schedule_at(now)):
            past.target = current.target_named(id)
        at = _latest_due(past) if at is None else at
        if not (schedule := past.schedule_at(at)):
            raise UsageError(f"no runner has declared {name}. Name its source with --source.")
        case = Case(past, schedule, at)
        if past.row:
            is_whole_fan_out = schedule.group and not id
            if answer := explain_fan_out(case) if is_whole_fan_out else explain_firing(case):
                return answer
        if id:
            _require_target(case)
        return explain_absence(case)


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
    rows = past.tx.history.rows(past.tx.history.matching(past.name, newest=1))
    return rows[0] if rows else None


def _require_target(case: Case) -> None:
    """A removed target is known by its firings."""
    require_group(case.schedule)
    if case.member:
        return
    slots = list(case.tx.pruning.last_slots(case.name, _INSTANTS_SEARCHED)) if case.row else []
    if not (slots and case.inquiry.firings_of(case.name, slots, case.target)):
        raise UsageError(
            f"{case.name} has no {case.kind} {case.target!r}: it was never added, or was removed"
        )
