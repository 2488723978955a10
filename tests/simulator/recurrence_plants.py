"""Bugs to plant in the editing and planning of recurrences."""

from unittest.mock import patch

from msgspec.structs import replace

from duetime.engine.planning import recurrence_batch, recurrence_edits, recurrence_planner
from duetime.model import recurrence, recurrence_planning


def edit_fires_at_once():
    """A new cadence counts from where planning had reached, and not from its edit."""
    followed_by = recurrence.History.followed_by

    def followed_too_soon(history, version):
        if version.cadence == history.versions[-1].cadence:
            return followed_by(history, version)
        return followed_by(history, replace(version, since=history.through))._replace(unconfirmed=0)

    return patch.object(recurrence.History, "followed_by", followed_too_soon)


def new_input_for_old_instant():
    """What was due before an edit, and is planned after it, gets the new input."""
    plan_recurrence = recurrence_batch.plan_recurrence

    def plan_with_the_present_input(*args, **options):
        plan = plan_recurrence(*args, **options)
        return plan._replace(owed=[each._replace(place=-1) for each in plan.owed])

    return patch.object(recurrence_batch, "plan_recurrence", plan_with_the_present_input)


def edit_loses_due_instant():
    """An edit moves the row's cursor up to its own time."""
    edited = recurrence_edits._edited

    def edited_and_moved_up(row, history, version):
        return replace(edited(row, history, version), through=max(row.through, version.since))

    return patch.object(recurrence_edits, "_edited", edited_and_moved_up)


def move_repeats_wall_times():
    """After a move west, the wall times that the old zone had passed come again."""
    all_spans = recurrence._all_spans

    def spans_from_each_edit(versions):
        for span in all_spans(versions):
            version = versions[span.place]
            yield span._replace(after=version.since) if span.zone.name == version.zone else span

    return patch.object(recurrence, "_all_spans", spans_from_each_edit)


def firing_after_removal():
    """What was due before a removal, and is planned after it, still runs."""
    why_off = recurrence_planning.why_off
    return patch.object(recurrence_planning, "why_off", lambda v, place: why_off([v[place]], 0))


def waiting_is_a_misfire():
    """An instant that has waited for room is judged as if no runner had been there."""

    def note_an_outage(set, wake_at, grace, now):
        set.attended_since = set.attended_at = now

    return patch.object(recurrence_planner, "_note_attendance", note_an_outage)
