"""Judging the former names that schedules and use cases claim."""

from collections.abc import Iterable, Mapping

from duetime.errors import Problem
from duetime.model.schedule import Schedule
from duetime.model.work import Work, WorkName


def check_schedules(schedules: Mapping[str, Schedule], problems: list[Problem]) -> None:
    _heirs("schedule", schedules, problems)


def former_use_cases(
    works: Mapping[WorkName, Work], own: Iterable[Schedule], problems: list[Problem]
) -> dict[WorkName, WorkName]:
    """The present name of each former one.

    `own` are the schedules whose function is a use case only by being scheduled. One that has its
    function's name was renamed along with it.
    """
    use_cases = {name: work for (kind, name), work in works.items() if kind == "use_case"}
    implied = {
        former: schedule.name
        for schedule in own
        for former in schedule.formerly
        if schedule.work.name == schedule.name and former not in use_cases
    }
    heirs = implied | _heirs("use case", use_cases, problems)
    return {WorkName("use_case", old): WorkName("use_case", new) for old, new in heirs.items()}


def _heirs(
    what: str, declared: Mapping[str, Schedule | Work], problems: list[Problem]
) -> dict[str, str]:
    heirs: dict[str, str] = {}
    for name, each in declared.items():
        for former in each.formerly:
            if former in declared:
                cause = f"{name} is formerly {former}, but a {what} still has that name"
                fix = f"Take {former} out of formerly, or remove that {what}."
            elif (first := heirs.setdefault(former, name)) != name:
                cause = f"{first} and {name} are both formerly {former}"
                fix = f"Only one {what} can take its place. Keep formerly on that one."
            else:
                continue
            problems.append(Problem(cause, fix, each.position))
    return heirs
