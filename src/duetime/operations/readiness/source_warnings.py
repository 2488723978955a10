"""What `duetime check` says of valid declarations, given this host and this moment."""

from collections.abc import Iterator

from duetime.errors import Advice, Problem
from duetime.model.declared import Model


def warnings_about(model: Model, now: int) -> Iterator[Problem]:
    yield from model.warnings
    # These stop a runner here, but `check` is often run somewhere else.
    for refusal in filter(None, (work.refusal() for work in model.works.values())):
        yield refusal._replace(warning=True)
    has_use_case = any(name.kind == "use_case" for name in model.works)
    # Where nothing is declared, any other warning is already the reason why.
    if not (model.schedules or has_use_case or model.warnings):
        fix: str = Advice(
            "Import the modules that declare on this app, or name them to app.load.",
            cli="Check -s. A Python source must keep its App in a variable at its top level.",
        )
        yield Problem("the sources declare no schedule and no use case", fix, warning=True)
    for schedule in model.schedules.values():
        if schedule.enabled and schedule.has_ended(now):
            message = f"{schedule.name} has no instant left: its last is in the past"
            fix = "Correct its `at` or `until`, or remove it."
            yield Problem(message, fix, schedule.position, warning=True)
