"""A crontab as a source: each job is a schedule with cron's policies, and a command."""

import re
from collections import Counter
from hashlib import blake2b
from pathlib import Path

from duetime.cadence import parse_cron
from duetime.errors import DefinitionError
from duetime.model.policies import ONCE_AND_DISCARD
from duetime.model.registry import Registry
from duetime.model.schedule import Schedule
from duetime.model.work import WorkName
from duetime.sources.crontab_reader import Job, read_crontab
from duetime.sources.host_zone import host_zone
from duetime.sources.text import read_source
from duetime.work.command import CommandWork

_PLAIN_PATH = re.compile(r"[\w./~${}+-]+")
_PREAMBLES = ("cd", "test", "[", ".", "source", "sleep", "export", "umask")


def load_crontab(registry: Registry, path: str | Path, system: bool = False) -> None:
    """Add the file's jobs and its problems. A `system` table has a user column."""
    try:
        jobs, problems = read_crontab(read_source(Path(path)), str(path), system=system)
        schedules = schedules_of(jobs)
    except DefinitionError as error:
        jobs, schedules, problems = [], [], list(error.problems)
    for problem in problems:
        registry.add_problem(problem)
    for job, schedule in zip(jobs, schedules, strict=True):
        work = CommandWork.in_shell(
            schedule.name,
            job.command,
            cwd=job.folder,
            env=job.env,
            stdin=job.stdin or "",
            user=job.user,
        )
        work.position = schedule.position
        work.mail_to, work.mails_output = job.mail_to, bool(job.mail_to)
        registry.add_work(work)
        registry.add_schedule(schedule)


def schedules_of(jobs: list[Job]) -> list[Schedule]:
    """Nothing of a command or its variables is in its schedule, which is stored and shown."""
    host = host_zone() if any(job.tz is None for job in jobs) else "UTC"
    return [
        Schedule(
            name=name,
            rule=parse_cron(job.cron),
            work=WorkName("command", name),
            tz=job.tz or host,
            on_misfire="skip",
            on_overlap="allow",
            on_crash="discard",
            retry=ONCE_AND_DISCARD,
            position=job.position._replace(text=""),
        )
        for job, name in zip(jobs, _names(jobs), strict=True)
    ]


def _names(jobs: list[Job]) -> list[str]:
    """Each from the job's own line. Only lines that are alike need more to tell them apart."""
    alike = Counter(_made_up_name(job) for job in jobs if not job.name)
    seen: Counter[str] = Counter()
    names = []
    for job in jobs:
        name = job.name or _made_up_name(job)
        if not job.name and alike[name] > 1:
            name = _made_up_name(job, job.tz)
            seen[name] += 1
            name += f"_{seen[name]}" if seen[name] > 1 else ""
        names.append(name)
    return names


def _made_up_name(job: Job, tz: str | None = None) -> str:
    """History is kept under this name, so the way it is made must never change."""
    parts = (job.cron.lower(), job.user, job.command, job.stdin, tz)
    identity = "\0".join(part or "" for part in parts).encode(errors="replace")
    return f"{_program(job.command)}_{blake2b(identity, digest_size=4).hexdigest()}"


def _program(command: str) -> str:
    """The program that a line of shell is about. Never an argument, which may be a secret."""
    unquoted = re.sub(r"""\\.|"[^"]*"|'[^']*'""", "?", command)
    for step in re.split(r"&&|\|\||;", unquoted):
        word = next((word for word in step.strip("({ ").split() if "=" not in word), "")
        if word not in _PREAMBLES and _PLAIN_PATH.fullmatch(word):
            program = re.sub(r"[^A-Za-z0-9]+", "_", Path(word).stem).strip("_")[:40]
            if program[:1].isalpha():
                return program
    return "job"
