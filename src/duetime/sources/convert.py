"""Writing a crontab as a schedule file."""

import json
import re
from pathlib import Path

from duetime.errors import DefinitionError, printable
from duetime.model.schedule import Schedule
from duetime.sources.crontab import schedules_of
from duetime.sources.crontab_reader import Job, read_crontab
from duetime.sources.text import read_source
from duetime.work.command import is_current_user


def convert_crontab(path: str | Path, system: bool = False) -> str:
    """The same jobs under the same names, so that their history carries on."""
    jobs, problems = read_crontab(read_source(Path(path)), str(path), system=system)
    if not all(problem.warning for problem in problems):
        raise DefinitionError.of(problems)
    notes = [f"Converted from {Path(path).name}."]
    notes += (f"{problem.message}. {problem.fix}" for problem in problems)
    parts = ["\n".join(f"// {printable(note)}" for note in dict.fromkeys(notes))]
    for job, schedule in zip(jobs, schedules_of(jobs), strict=True):
        parts += [_schedule(job, schedule), _command(job, schedule.name)]
    return "\n\n".join(parts) + "\n"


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
