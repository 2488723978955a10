"""Attaching Lua modules to objects, and ending that."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from duetime.engine.planning import target_sync
from duetime.lua.departures import Departures
from duetime.lua.runtime.entries import group_of
from duetime.lua.runtime.folders import OBJECT_LOGIC
from duetime.operations.context import AppContext
from duetime.store.tables.attachments import Attachments
from duetime.store.transaction import Transaction

_Leaving = list[tuple[str, list[str]]]
"""Groups, each with objects that leave it."""


def attach(context: AppContext, departures: Departures, objects: list[int], module: str) -> None:
    """In place of any module that they had."""
    group = group_of(module)
    with _changing(context, departures) as (tx, leaving):
        for start in range(0, len(objects), target_sync.CHANGES_AT_ONCE):
            ids = list(map(str, objects[start : start + target_sync.CHANGES_AT_ONCE]))
            leaving += _dismiss(tx, ids, joining=group)
            target_sync.enrol(tx, group, [target_sync.Enrolment(id, "UTC") for id in ids])
    departures.withdraw(module, objects)
    context.nudge()


def detach(context: AppContext, departures: Departures, object: int) -> bool:
    with _changing(context, departures) as (tx, leaving):
        leaving += _dismiss(tx, [str(object)])
    return bool(leaving)


def destroy(context: AppContext, departures: Departures, object: int) -> bool:
    """Returns whether it had a module or a timer."""
    with _changing(context, departures) as (tx, leaving):
        leaving += _dismiss(tx, [str(object)])
        # Here, since an object with no module may have timers too.
        cancelled = tx.timers.cancel_targets([f"object:{object}"], "its object was destroyed")
    return bool(leaving or cancelled)


def module_of(context: AppContext, object: int) -> str | None:
    with context.store.peek() as tx:
        groups = Attachments(tx.session).groups_of([str(object)]) if tx else {}
    return next(map(_module_for, groups.values()), None)


def attached_to(context: AppContext, module: str) -> list[int]:
    with context.store.peek() as tx:
        return Attachments(tx.session).objects(group_of(module)) if tx else []


def attachment_counts(context: AppContext) -> dict[str, int]:
    """For each module that has any."""
    with context.store.peek() as tx:
        if tx is None:
            return {}
        groups = Attachments(tx.session).groups()
        return {_module_for(group): tx.targets.count(group) for group in groups}


@contextmanager
def _changing(
    context: AppContext, departures: Departures
) -> Iterator[tuple[Transaction, _Leaving]]:
    leaving: _Leaving = []
    with context.store.transaction() as tx:
        yield tx, leaving
        now = tx.now
    for group, ids in leaving:
        departures.add(_module_for(group), map(int, ids), now)


def _dismiss(tx: Transaction, ids: list[str], joining: str | None = None) -> _Leaving:
    attachments = Attachments(tx.session)
    attachments.lock()
    leaving: dict[str, list[str]] = defaultdict(list)
    for id, group in attachments.groups_of(ids).items():
        if group != joining:
            leaving[group].append(id)
    # All the groups first and in order, as a runner takes them, or the two could deadlock.
    for group in sorted({*leaving, joining} if joining else leaving):
        tx.targets.lock(group)
    for group in sorted(leaving):
        target_sync.dismiss(tx, group, leaving[group], with_timers=False)
    return list(leaving.items())


def _module_for(group: str) -> str:
    return OBJECT_LOGIC + group.partition(":")[2]
