"""A schedule, and its recurrences."""

from contextlib import suppress
from datetime import UTC

from duetime.errors import StoreError, UsageError, worded
from duetime.model.schedule import Schedule
from duetime.operations.actions.requests import find_target
from duetime.operations.context import AppContext
from duetime.operations.names import stored_name
from duetime.operations.queries import browsing, recurrence_views
from duetime.operations.queries.directory import find_schedule, next_due
from duetime.operations.queries.fan_outs import fan_out_progress
from duetime.operations.queries.former import Known, find_known
from duetime.operations.queries.holds import waits_of
from duetime.operations.queries.limit_views import limit_views
from duetime.operations.queries.local_times import next_in_each_zone
from duetime.operations.queries.recent import OccurrenceSummary, recent_outcomes
from duetime.operations.queries.recurrences import holiday_remarks
from duetime.operations.queries.schedules import coming_of, present
from duetime.operations.queries.timings import recent_timings
from duetime.operations.readiness.report import assess
from duetime.store.transaction import Transaction
from duetime.times import format_time, parse_time
from duetime.web.pages.reading import Data, or_404, reading
from duetime.web.parameters import Parameters

_COMING = 5
_RECENT = 20
_ROWS = 10


def schedule(context: AppContext, given: Parameters) -> Data:
    name = given.required("name")

    def read(tx: Transaction | None, now: int) -> Data:
        known = or_404(lambda: find_known(context.model, tx, now, name))
        queue, limits = known.queue, limit_views(context.model.limits, tx)
        follower = tx.followers.get(queue) if tx else None
        data = {
            "schedule": known.view,
            "stored_as": queue,
            "in_use": known.in_use,
            "retired_at": known.retired_at,
            "waits": waits_of(tx, follower) if tx and follower else [],
            "limits": [each for each in limits if {queue, known.view.name} & {*each.queues}],
            **_coming(tx, now, known, given.text("target")),
            **_history(tx, known),
        }
        if known.schedule.is_per_recurrence:
            listed_as = known.view.name
            data["next_due_at"] = next_due(tx, queue)
            data["recurrences"] = recurrence_views.search(context, tx, listed_as, size=_ROWS // 2)
            data["estimate"] = recurrence_views.estimate(context, tx, listed_as)
        return data

    try:
        data = reading(context, read)
    except StoreError as error:
        if name not in context.model.schedules:
            raise
        return read(None, present(context)) | {"findings": [], "unreachable": worded(error, "page")}
    names = (data["schedule"].name, data["stored_as"])
    about_it = [each for each in assess(context).findings if each.schedule in names]
    return data | {"findings": about_it, "unreachable": None}


def _coming(tx: Transaction | None, now: int, known: Known, target: str | None) -> Data:
    found = known.schedule
    zone = or_404(lambda: find_target(tx, found, target)).zone if tx and target else None
    has_zones = (
        known.in_use and found.fans_out and found.follows_targets and not found.rule.own_zone
    )
    return {
        **coming_of(found, now, _COMING if known.in_use else 0, zone).to_data(),
        "shown_in": (found.rule.own_zone or found.zone_for(zone)).name,
        "zones": [e._asdict() for e in next_in_each_zone(tx, found)] if tx and has_zones else [],
    }


def _history(tx: Transaction | None, known: Known) -> Data:
    # Recurrences share no instants, so their firings are listed and not counted.
    queue, fans_out = known.queue, known.schedule.fans_out
    recent = recent_outcomes(tx, queue, _RECENT, counted=fans_out) if tx else []
    firings = browsing.firings_page(None if fans_out else tx, queue, size=_ROWS).items
    if tx and known.schedule.is_per_recurrence:
        moved = holiday_remarks(tx, queue, firings)
    else:
        moved = _moved(known.schedule, recent)
    return {
        "recent": recent,
        "moved": moved,
        "timings": recent_timings(tx, queue) if tx else [],
        "progress": fan_out_progress(tx, queue, _ROWS) if tx else [],
        "firings": firings,
        "pruned": tx.tallies.get(queue).totals if tx else {},
        "ledger": browsing.ledger_page(tx, queue, size=_ROWS // 2).items,
    }


def _moved(schedule: Schedule, recent: list[OccurrenceSummary]) -> dict[str, str]:
    """By instant, what a holiday did to it. A local time is moved alike in every zone."""
    remarks = {}
    for each in recent if schedule.rule.has_business_days else ():
        at = each.local.replace(tzinfo=UTC) if schedule.follows_targets and each.local else each.at
        if remark := schedule.rule.remark(parse_time(at), schedule.zone_for(each.zone)):
            remarks[format_time(each.at)] = remark
    return remarks


def definition(context: AppContext, given: Parameters) -> Data:
    name = given.required("name")

    def read(tx: Transaction | None, now: int) -> Data:
        return {"schedule": or_404(lambda: find_schedule(context.model, tx, now, name))[1]}

    return reading(context, read)


def recurrences(context: AppContext, given: Parameters) -> Data:
    name, prefix = given.text("name"), given.text("key") or ""
    owner, after = given.text("owner"), given.text("after")

    def read(tx: Transaction | None, _: int) -> Data:
        return {"recurrences": recurrence_views.search(context, tx, name, prefix, owner, after)}

    return reading(context, read)


def recurrence(context: AppContext, given: Parameters) -> Data:
    name, key = given.required("name"), given.required("key")

    def read(tx: Transaction | None, now: int) -> Data:
        found = or_404(lambda: recurrence_views.details(context, tx, name, key))
        data = {"recurrence": found.recurrence, **found.coming.to_data(), "firings": found.firings}
        queue = stored_name(context, tx, name)
        data["moved"] = holiday_remarks(tx, queue, found.firings) if tx else {}
        with suppress(UsageError):  # Its schedule may be retired, or not yet deployed.
            return data | {"schedule": find_schedule(context.model, tx, now, name)[1]}
        return data | {"schedule": None}

    return reading(context, read)
