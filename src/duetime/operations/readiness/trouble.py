"""What has gone wrong lately, or was switched off and may have been forgotten."""

from collections.abc import Iterator

from duetime.durations import DAY, roughly
from duetime.engine.planning.tenant_reader import READING
from duetime.errors import Advice, gist
from duetime.model.identity import schedule_of
from duetime.operations import steps
from duetime.operations.phrases import by_whom_and_why, subject_of
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.plurals import counted
from duetime.times import format_time

_LATELY = DAY
_LONG_PAUSE = DAY
_MOST_COUNTED = 100
_OFTEN = 10


def check(survey: Survey) -> Iterator[Finding]:
    for findings_of in (
        _hung,
        _interrupted,
        _dead_letters,
        _queued_for_overlap,
        _drops,
        _switches,
        _tenant_source,
        _alerts,
    ):
        yield from findings_of(survey)


def _hung(survey: Survey) -> Iterator[Finding]:
    by_runner = survey.tx.runners.hung()
    for runner in survey.runners:
        if hung := by_runner.get(runner.id):
            yield Finding(
                *("hung_work", "error" if hung.is_unhealthy else "warning", None),
                hung.message,
                "Restart the runner to be rid of it. Give the work's own calls a timeout, or make"
                " it isolated, so that it can be killed.",
            )


def _interrupted(survey: Survey) -> Iterator[Finding]:
    """An interruption costs no attempt, so such a firing never becomes a dead letter."""
    for queue, count in sorted(survey.health.often_interrupted(_OFTEN, _MOST_COUNTED).items()):
        yield Finding(
            *("interrupted", "warning", schedule_of(queue)),
            f"{subject_of(queue)} has {counted(count, 'firing')} interrupted {_OFTEN} times"
            " or more.",
            "Look for a full disk, or for work that breaks its own connection: "
            + steps.listing(queue, "pending"),
        )


def _dead_letters(survey: Survey) -> Iterator[Finding]:
    counts = survey.health.dead_letters(_MOST_COUNTED)
    recorded = survey.tx.occurrences.dead_letters() if _MOST_COUNTED in counts.values() else {}
    followers = survey.tx.followers.of(counts) if counts else []
    awaited = {each.upstream for each in followers if each.schedule.after_outcome == "completed"}
    for queue, count in sorted(counts.items()):
        letters = counted(count, "dead letter", limit=_MOST_COUNTED)
        if count >= _MOST_COUNTED and recorded.get(queue, 0) >= count:
            letters = counted(recorded[queue], "dead letter")
        yield Finding(
            *("dead_letters", "warning", schedule_of(queue)),
            f"{subject_of(queue)} has {letters}.",
            (
                "Retry each, since a cancel skips what waits for it: "
                if queue in awaited
                else "Retry or cancel each: "
            )
            + steps.listing(queue, "dead"),
        )


def _queued_for_overlap(survey: Survey) -> Iterator[Finding]:
    for name, count in sorted(survey.health.parked(_MOST_COUNTED).items()):
        if name in survey.failing:
            continue  # They wait behind its retries, which has a finding of its own.
        yield Finding(
            *("overlap", "warning", name),
            f"{name} has {counted(count, 'firing', limit=_MOST_COUNTED)} queued for overlap,"
            " behind one that has not finished.",
            "A catch-up clears by itself. If the queue grows, the work is slower than its cadence.",
        )


def _drops(survey: Survey) -> Iterator[Finding]:
    for drops in survey.health.lately_dropped(survey.now - _LATELY):
        name, first, last = drops.schedule, format_time(drops.first), format_time(drops.last)
        how_many = "thousands of instants" if drops.uncounted else counted(drops.total, "instant")
        span = f"at {first}" if first == last else f"from {first} to {last}"
        yield Finding(
            *("dropped", "warning", name),
            f"{name} dropped {how_many}, {span}: {drops.newest_reason}.",
            "To run them after all: " + steps.backfill(name, first, last)
            if not (follower := survey.tx.followers.get(name))
            else f"They follow if those of {follower.upstream} are backfilled.",
        )


def _switches(survey: Survey) -> Iterator[Finding]:
    for name, row in survey.schedules.items():
        if row.retired_at is not None:
            continue
        if row.paused_at is not None:
            is_long = survey.now - row.paused_at >= _LONG_PAUSE
            yield Finding(
                *("long_pause" if is_long else "paused", "warning" if is_long else "info", name),
                f"{name} has been paused for {roughly(survey.now - row.paused_at)},"
                f" {by_whom_and_why(row)}.",
                "When it should fire again: " + steps.resume(name),
            )
        elif not row.enabled:
            advice = "To switch it on, remove that from the source and deploy."
            yield Finding("disabled", "info", name, f"{name} has `enabled false`.", advice)


def _tenant_source(survey: Survey) -> Iterator[Finding]:
    reading = survey.tx.metadata.get(READING)
    # A runner reads its source as it starts. An older reading is of a source that is gone.
    started_at = min((runner.started_at for runner in survey.runners), default=0)
    if reading and reading["error"] and reading["at"] >= started_at:
        yield Finding(
            *("tenant_source", "warning", None),
            f"The tenant source failed at {format_time(reading['at'])}, so the last list stands:"
            f" {gist(reading['error'])}",
            "Mend the function under @app.tenants.source. The runner's log has the traceback.",
        )


def _alerts(survey: Survey) -> Iterator[Finding]:
    for channel in survey.tx.channels.failing():
        since = format_time(channel.failing_since or survey.now)
        yield Finding(
            *("alerts_failing", "warning", None),
            f"Alerts to {channel.label} have failed since {since}, and are kept: {channel.error}",
            "Mend the URL or its server, and try it with "
            + Advice(
                "app.test_alerts().", cli="`duetime alerts test`.", page="`duetime alerts test`."
            ),
        )
