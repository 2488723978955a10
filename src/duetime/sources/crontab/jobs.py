"""A crontab as a source: each job is a schedule with cron's policies, and a command."""

import os
import re
from collections import Counter
from hashlib import blake2b
from pathlib import Path

from duetime.cadence import parse_cron
from duetime.errors import DefinitionError, Problem, printable
from duetime.model.policies import ONCE_AND_DISCARD
from duetime.model.registry import Registry
from duetime.model.schedule import Schedule
from duetime.model.work import WorkName
from duetime.sources.crontab.account import login_variables
from duetime.sources.crontab.folder import crontabs_in
from duetime.sources.crontab.reader import Crontab, Job, read_crontab
from duetime.sources.host_zone import host_zone
from duetime.sources.text import read_source
from duetime.work.command import CommandWork, is_current_user

_PLAIN_PATH = re.compile(r"[\w./~${}+-]+")
_PREAMBLES = ("cd", "test", "[", ".", "source", "sleep", "export", "umask")


def load_crontab(registry: Registry, path: str | Path, system: bool = False) -> None:
    """Add the jobs and problems of a file or a folder. A `system` table has a user column."""
    try:
        jobs, problems = read_jobs(path, system)
        if is_folder(path):
            jobs, problems = _only_ours(jobs, problems)
        schedules = schedules_of(jobs)
    except DefinitionError as error:
        jobs, schedules, problems = [], [], list(error.problems)
    registry.add_problems(problems)
    login = login_variables()
    for job, schedule in zip(jobs, schedules, strict=True):
        work = CommandWork.in_shell(
            schedule.name,
            job.command,
            cwd=job.folder,
            env={**login, **job.env},
            stdin=job.stdin or "",
            user=job.user,
        )
        work.position = schedule.position
        work.mail_to, work.mails_output = job.mail_to, job.mails_output
        registry.add_work(work)
        registry.add_schedule(schedule)


def read_jobs(path: str | Path, system: bool) -> Crontab:
    """Those of a file, or of a folder such as /etc/cron.d, whose files are all system tables."""
    if is_folder(path):
        return _read_folder(Path(path))
    return read_crontab(read_source(Path(path)), str(path), system=system)


def is_folder(path: str | Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path's may raise, and takes "" for ".")


def _read_folder(folder: Path) -> Crontab:
    files, problems = crontabs_in(folder)
    jobs: list[Job] = []
    taken: set[str] = set()
    for file in files:
        try:
            table = read_jobs(file, system=True)
        except DefinitionError as error:
            table = Crontab([], list(error.problems))
        problems += table.problems
        # A job has the name that it would have if its file were read alone, unless that is taken.
        for job, name in zip(table.jobs, _names(table.jobs), strict=True):
            is_twin = name in taken and not job.name
            jobs.append(job._replace(name=f"{name}_{file.name}" if is_twin else name))
            taken.add(name)
    return Crontab(jobs, problems)


def _only_ours(jobs: list[Job], problems: list[Problem]) -> Crontab:
    """A host's users share its folder, so each one's runner takes that user's jobs from it."""
    ours = Crontab([], list(problems))
    for job in jobs:
        if job.user is None or is_current_user(job.user):
            ours.jobs.append(job)
        else:
            user = printable(job.user)
            cause = f"passed over, since it is a job for the user {user}"
            fix = f"duetime never switches user. Start a runner on this folder as {user} too."
            ours.problems.append(Problem(cause, fix, job.position.without_text(), warning=True))
    return ours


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
            position=job.position.without_text(),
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
    written = job.option + job.command
    parts = (job.cron.lower(), job.user, written, job.stdin, tz)
    identity = "\0".join(part or "" for part in parts).encode(errors="replace")
    return f"{_program(written)}_{blake2b(identity, digest_size=4).hexdigest()}"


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
