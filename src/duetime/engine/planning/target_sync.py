"""Adding, moving and removing targets at any moment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, NamedTuple, Self, TypeVar

import msgspec

from duetime.cadence import load_zone
from duetime.engine.planning import recurrence_edits
from duetime.engine.planning.catch_ups import Arrival, record_catch_ups
from duetime.errors import DefinitionError, UsageError
from duetime.model.spread import stable_hash
from duetime.model.target import TENANTS, Target, removal_reason, target_id
from duetime.store.states import State
from duetime.store.tables.targets import TargetRow
from duetime.store.transaction import Transaction
from duetime.times import parse_time
from duetime.work.payloads import encode_payload

_T = TypeVar("_T")

CHANGES_AT_ONCE = 5_000


class Enrolment(NamedTuple):
    """A Target that has been checked."""

    id: str
    zone: str
    since: int | None = None
    data: str | None = None

    @classmethod
    def of(cls, target: Target | str) -> Self:
        if not isinstance(target, Target):
            return cls(target_id(target, "a tenant that is not a Target"), "UTC")
        id = target_id(target.id, "a tenant's id")
        try:
            zone = load_zone(getattr(target.tz, "key", None) or str(target.tz)).name
            since = None if target.since is None else parse_time(target.since)
        except DefinitionError as error:
            cause, fix, *_ = error.problems[0]
            raise DefinitionError(f"tenant {id}: {cause}", fix) from None
        except UsageError as error:
            raise UsageError(f"tenant {id}: since: {error}") from None
        data = None if target.data is None else encode_payload(target.data, f"tenant {id}'s data")
        return cls(id, zone, since, data)


def spool(items: Iterable[_T], file: IO[bytes], kind: type[_T]) -> Iterator[list[_T]]:
    """Read to the end now, outside any transaction. The chunks come back in bounded memory."""
    remaining = iter(items)
    while chunk := list(islice(remaining, CHANGES_AT_ONCE)):
        file.write(msgspec.json.encode(chunk) + b"\n")
    file.seek(0)
    return map(msgspec.json.Decoder(list[kind]).decode, file)  # type: ignore[valid-type]


def enrol(
    tx: Transaction, group: str, enrolments: Iterable[Enrolment], *, from_source: bool = False
) -> int:
    """Add or update targets. Returns how many are new."""
    tx.targets.lock(group)
    wanted = {enrolment.id: enrolment for enrolment in enrolments}
    hashes = {id: stable_hash(id) for id in wanted}
    known = {row.id: row for row in tx.targets.with_hashes(group, sorted(hashes.values()))}
    changed: list[TargetRow] = []
    arrivals: dict[Arrival, list[tuple[str, int]]] = defaultdict(list)
    for id in sorted(wanted, key=hashes.__getitem__):
        _, zone, since, data = wanted[id]
        old = known.get(id)
        if old is None:
            row = TargetRow(hashes[id], id, zone, tx.now, since, int(from_source), data)
        else:
            since = old.since if since is None else since
            row = TargetRow(old.hash, id, zone, old.added_at, since, old.from_source, data)
        if row != old:
            changed.append(row)
        if old is None or row.takes_part_from < old.takes_part_from:
            arrival = Arrival(zone, joins_newest=from_source and since is None)
            arrivals[arrival].append((id, row.takes_part_from))
        if old and old.zone != zone:
            arrivals[Arrival(zone, moved_from=old.zone)].append((id, row.takes_part_from))
    if changed:
        tx.targets.save(group, changed)
    for schedule in tx.schedules.fanning_out_to(group) if arrivals else ():
        if schedule.in_force and not schedule.in_force.after:  # Or its upstream catches up for it.
            record_catch_ups(tx, schedule, arrivals)
    return len(wanted.keys() - known.keys())


def dismiss(tx: Transaction, group: str, ids: list[str], *, with_timers: bool = True) -> list[str]:
    """Remove targets, and skip what they had not started. Returns those that were there."""
    kind, reason = group.partition(":")[0], removal_reason(group)
    if group == TENANTS:
        recurrence_edits.remove_owned(tx, [f"{kind}:{id}" for id in ids], "its tenant's removal")
    tx.targets.lock(group)
    removed = tx.targets.delete(group, ids)
    for schedule in tx.schedules.fanning_out_to(group) if removed else ():
        tx.schedules.lock([schedule.name])
        tx.firings.end_unstarted(schedule.name, State.SKIPPED, reason, targets=removed)
    if removed and with_timers:
        tx.timers.cancel_targets([f"{kind}:{id}" for id in removed], reason)
    return removed
