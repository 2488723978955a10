"""Work whose attempts keep failing."""

from collections.abc import Iterator

from duetime.model.identity import schedule_of
from duetime.operations import steps
from duetime.operations.phrases import subject_of
from duetime.operations.queries.failing import Failing
from duetime.operations.readiness.finding import Finding
from duetime.operations.readiness.survey import Survey
from duetime.status import Status
from duetime.times import format_time, to_datetime

_FATES = {
    Status.PENDING: "will be tried again",
    Status.RUNNING: "is being tried again",
    Status.DEAD: "is a dead letter",
    Status.FAILED: "was discarded",
}


def check(survey: Survey) -> Iterator[Finding]:
    for queue, failing in survey.failing.items():
        yield Finding(
            *("failing", "warning", schedule_of(queue)),
            f"{subject_of(queue)} has been failing{_for_whom(failing)} since"
            f" {format_time(to_datetime(failing.since).replace(microsecond=0))}"
            f"{' or earlier' * failing.may_be_older}: {failing.error}",
            f"The last to fail {_FATES[failing.status]}. Look at it: " + steps.show(failing.firing),
        )


def _for_whom(failing: Failing) -> str:
    if failing.target is None:
        return ""
    return f" for {failing.target}{' and other targets' * failing.has_other_targets}"
