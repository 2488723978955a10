"""Writing a crontab as a schedule file."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from duetime.errors import DefinitionError, Problem, printable, worded
from duetime.model.schedule import Schedule
from duetime.sources.crontab.jobs import read_jobs, schedules_of
from duetime.sources.crontab.reader import Job
from duetime.work.command import is_current_user

_LOGIN_NOTE = (
    "A schedule file cannot look up HOME, LOGNAME and USER as a crontab does, nor supply a PATH.",
    "These commands inherit the runner's, so start it with all four set.",
)


def convert_crontab(
    path: str | Path, system: bool = False, warn: Callable[[Problem], None] = lambda _: None
) -> str:
    """The same jobs under the same names, so that their history carries on.

    Each warning is passed to `warn`, and written as a comment too.
    """
    jobs, problems = read_jobs(path, system)
    if not all(problem.warning for problem in problems):
        raise DefinitionError.of(problems)
    notes = [f"Converted from {Path(path).name}.", *_LOGIN_NOTE]
    for problem in (*problems, *_lost_mail(jobs)):
        warn(problem)
        notes.append(_note(problem))
    parts = ["\n".join(f"// {printable(note)}" for note in notes)]
    for job, schedule in zip(jobs, schedules_of(jobs), strict=True):
        parts += [_schedule(job, schedule), _command(job, schedule.name)]
    return "\n\n".join(parts) + "\n"


def _lost_mail(jobs: list[Job]) -> Iterator[Problem]:
    """A warning at the first job under each MAILTO."""
    firsts = {(job.position.file, job.mail_to): job for job in reversed(jobs)}
    for job in sorted(firsts.values(), key=lambda job: job.position):
        if job.mail_to is None:
            continue
        if job.mail_to:
            change = "failures go to the alert URL's recipients, and other output is not mailed"
            fix = "Add the addresses to that URL with to=, or keep these jobs in a crontab."
        else:
            change = "the jobs that an empty one silenced will send alerts"
            fix = "To keep them silent, keep them in a crontab."
        cause = f"a schedule file has no MAILTO, so {change}"
        yield Problem(cause, fix, job.position.without_text(), warning=True)


def _note(problem: Problem) -> str:
    """With the file's name alone, since its folder is this host's."""
    at = problem.position
    place = f"{at._replace(file=Path(at.file).name, column=0)}: " if at else ""
    return f"{place}{problem.message}. {worded(problem.fix, 'cli')}"


def _schedule(job: Job, schedule: Schedule) -> str:
    zone_note = "" if job.tz else " // the zone of the host that converted it"
    lines = [
        f"cron {_quoted(job.cron)}",
        f"tz {_quoted(schedule.tz)}{zone_note}",
        f"on_misfire {schedule.on_misfire}",
        f"on_overlap {schedule.on_overlap}",
        f"on_crash {schedule.on_crash}",
        f"retry {{ on_failure {schedule.retry.on_failure} }}",
        f"command {_name(schedule.name)}",
    ]
    if job.user is not None:
        user = printable(job.user)
        lines.append(f"// cron ran this as {user}. Here it runs as whoever starts the runner.")
        if not is_current_user(job.user):
            lines.append(f"enabled false // remove this once its runner is started as {user}")
    return _block(f"schedule {_name(schedule.name)}", lines)


def _command(job: Job, name: str) -> str:
    lines = [
        f"shell {_quoted(job.command)}",
        f"cwd {_quoted(job.folder)}",
        f"stdin {_quoted(job.stdin or '')}",
    ]
    if job.env:
        variables = [f"{_name(key)}: {_quoted(value)}" for key, value in job.env.items()]
        lines += _block("env", variables).split("\n")
    return _block(f"command {_name(name)}", lines)


def _block(head: str, lines: list[str]) -> str:
    return "\n".join([f"{head} {{", *(f"  {line}" for line in lines), "}"])


def _name(text: str) -> str:
    return text if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", text) else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())
