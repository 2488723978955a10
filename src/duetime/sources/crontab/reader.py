"""Reading a crontab as Debian's cron does, with cronie's additions."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from duetime.cadence import load_zone, parse_cron
from duetime.cadence.cron.fields import WEEKDAY
from duetime.cadence.cron.rule import DIALECT_OPENING, explained
from duetime.errors import DefinitionError, Position, Problem
from duetime.model.problems import placed
from duetime.sources.crontab.account import is_account
from duetime.sources.crontab.ranges import pick_values
from duetime.sources.crontab.warnings import (
    Doubt,
    doubts_about_cut,
    doubts_about_program,
    doubts_about_setting,
    is_program,
    leading_user,
)

_LONGEST_LINE = 10_000
_MOST_LINES = 50_000
_MOST_VARIABLES = 250
_MOST_PROBLEMS = 50

_LINE_BREAK = re.compile(r"\r\n|\r|\n")
_BLANKS = " \t\u00a0"
_WORD = re.compile(f"[^{_BLANKS}]+")
_SETTING = re.compile(rf"""("[^"=]+"|'[^'=]+'|[^{_BLANKS}="'@*][^{_BLANKS}="']*)[{_BLANKS}]*=""")
_NAME_COMMENT = re.compile(r"#\s*name\s*:(.*)", re.IGNORECASE)
_COMMAND = re.compile(r"(?:\\.?|[^\\%])*")
_MAIL_ONLY_FAILURES = re.compile(f"-n[{_BLANKS}]+(?=.)")
_WEEKDAY = rf"(?:[*?0-7]|{'|'.join(WEEKDAY.names)})"
_WEEKDAY_ITEM = rf"{_WEEKDAY}(?:L|#[1-5]|(?:[-~]{_WEEKDAY})?(?:/[0-9]+)?)"
_WEEKDAYS = rf"(?i){_WEEKDAY_ITEM}(?:,{_WEEKDAY_ITEM})*"
_HOW = "A job is five time fields or a macro, then a command. A variable is NAME=value."


class Job(NamedTuple):
    position: Position
    cron: str
    """With a value picked for each ~."""
    tz: str | None
    """None for the host's zone."""
    user: str | None
    command: str
    stdin: str | None
    env: Mapping[str, str]
    name: str | None
    """From a `# name:` comment."""
    option: str
    """cronie's -n as it was written before the command, or nothing."""

    @property
    def folder(self) -> str:
        return self.env.get("HOME") or "~"

    @property
    def mail_to(self) -> tuple[str, ...] | None:
        given = self.env.get("MAILTO")
        return None if given is None else tuple(given.replace(",", " ").split())

    @property
    def mails_output(self) -> bool:
        return bool(self.mail_to) and not self.option


class Crontab(NamedTuple):
    jobs: list[Job]
    problems: list[Problem]


def read_crontab(text: str, file: str, *, system: bool = False) -> Crontab:
    """Every job that can be read, and every problem. `system` tables have a user column."""
    lines = _LINE_BREAK.split(text)
    if len(lines) > _MOST_LINES:
        message = f"the file has more than {_MOST_LINES:,} lines"
        return Crontab([], [Problem(message, "Split it into several.", Position(file))])
    reader = _Reader(system)
    mistakes = 0
    for number, line in enumerate(lines, 1):
        content = line.strip(_BLANKS)
        position = Position(file, number, line.find(content) + 1, len(content), line)
        try:
            if content.strip():
                reader.read(content, position)
        except DefinitionError as error:
            reader.problems += placed(error.problems, position)
            mistakes += 1
        if mistakes >= _MOST_PROBLEMS:
            reader.problems.append(Problem("too many problems to read on", _HOW, position))
            break
    if not reader.jobs and not reader.problems:
        fix = "Check that it is the file you meant."
        warning = Problem("the crontab has no jobs", fix, Position(file, 1), warning=True)
        return Crontab([], [warning])
    return Crontab(reader.jobs, reader.problems)


class _Reader:
    def __init__(self, system: bool) -> None:
        self.jobs: list[Job] = []
        self.problems: list[Problem] = []
        self._system = system
        self._env: Mapping[str, str] = {}
        self._tz: str | None = None
        self._name: str | None = None

    def read(self, line: str, position: Position) -> None:
        # These errors do not quote the line, which may set a secret.
        if len(line) > _LONGEST_LINE:
            message = f"the line is longer than {_LONGEST_LINE:,} characters"
            raise DefinitionError(message, "Move it to a script.", position.without_text())
        if "\0" in line:
            message = "the line holds a NUL character"
            raise DefinitionError(message, "Save it as plain text.", position.without_text())
        if line.startswith("#"):
            self._comment(line)
        elif setting := _SETTING.match(line):
            value = _unquoted(line[setting.end() :].strip(_BLANKS))
            self._set(_unquoted(setting[1]), value, position)
        elif line.startswith(("export ", "export\t")):
            raise DefinitionError(
                "a crontab is not a shell script, and has no export",
                "Write NAME=value alone: the jobs below it receive the variable.",
                position.without_text(),
            )
        else:
            name, self._name = self._name, None
            self.jobs.append(self._job(line, name, position))

    def _comment(self, line: str) -> None:
        if named := _NAME_COMMENT.match(line):
            self._name = named[1].strip() or None
        elif re.match(r"#\s*(@[a-z]+|(\S*[0-9*]\S*\s+){3}\S+\s+\S+)\s", line[:200]):
            # A job that is switched off takes its name with it.
            self._name = None

    def _set(self, name: str, value: str, position: Position) -> None:
        if len(self._env) >= _MOST_VARIABLES and name not in self._env:
            message = f"a crontab sets at most {_MOST_VARIABLES:,} variables"
            raise DefinitionError(message, "Split the file.", position.without_text())
        if name in ("CRON_TZ", "TZ") and re.match(r"\S+\s+(?:@|(?:\S+\s+){5})", value):
            message = f"this line only sets {name}, so the job in it would never run"
            fix = "Put CRON_TZ= and the zone on a line of their own, above the job."
            # TZ is an ordinary variable, so cron accepts any value for it.
            place = position.without_text()
            self.problems.append(Problem(message, fix, place, warning=name == "TZ"))
        elif name == "CRON_TZ":
            self._tz = load_zone(value).name if value else None
        self._warn(doubts_about_setting(name, value), position)
        self._env = {**self._env, name: value}

    def _job(self, line: str, name: str | None, position: Position) -> Job:
        # cronie's leading - keeps a job out of syslog, to which nothing is written here.
        start = 1 if re.match(r"-[\w*@~]", line) else 0
        words = list(_WORD.finditer(line, start))
        fields = 1 if line.startswith("@", start) else 5
        before_command = fields + self._system
        if re.match(DIALECT_OPENING, line):
            raise DefinitionError(
                "a crontab does not take Go's @every, nor AWS's cron(...), rate(...) or at(...)",
                "Declare the job in a .sched file, whose cron key takes that text as it is.",
            )
        if len(words) < fields:
            raise DefinitionError("this is neither a job nor a variable", _HOW)
        if fields == 5 and self._has_six_fields([word[0] for word in words]):
            raise _too_many_fields()
        time_fields = position._replace(length=words[fields - 1].end())
        cron = _read_time([word[0] for word in words], fields, time_fields)
        rest = line[words[before_command].start() :] if len(words) > before_command else ""
        command, stdin = _split_input(rest)
        if not command:
            fix = "A system crontab has a user, then a command." if self._system else _HOW
            raise DefinitionError("the job has no command", fix)
        if re.fullmatch(r"[*?0-9][-0-9/,]*", words[fields][0]):
            raise _too_many_fields()
        user = _read_user(words[fields][0], position) if self._system else None
        option = given[0] if (given := _MAIL_ONLY_FAILURES.match(command)) else ""
        command = command.removeprefix(option)
        self._warn(doubts_about_program(command, self._env, self._system), position)
        if after_cut := _COMMAND.sub("", rest, count=1):
            column = position.column + len(line) - len(after_cut)
            self._warn(doubts_about_cut(command), position._replace(column=column))
        return Job(position, cron, self._tz, user, command, stdin, self._env, name, option)

    def _warn(self, doubts: Iterable[Doubt], position: Position) -> None:
        place = position.without_text()
        self.problems += (Problem(cause, fix, place, warning=True) for cause, fix in doubts)

    def _has_six_fields(self, words: list[str]) -> bool:
        """Whether the sixth word is a weekday field."""
        if len(words) < 6 or not re.fullmatch(_WEEKDAYS, words[5]):
            return False
        if not (words[5].isalpha() and words[5].islower()):
            return True
        # There may well be a user named sun, or a program named mon.
        rest = " ".join(words[6:])
        if self._system:
            return not is_account(words[5]) and bool(leading_user(rest, self._env))
        return bool(re.match(r"[A-Za-z/.~$(\[]", rest)) and not is_program(words[5], self._env)


def _read_time(words: list[str], fields: int, place: Position) -> str:
    """The cron text in the first `fields` of a line's words."""
    cron = " ".join(words[:fields])
    if fields == 5 and "~" in cron:
        try:
            cron = pick_values(words[:fields], seed=ascii(" ".join(words)))
        except DefinitionError as error:
            raise DefinitionError.of(placed(error.problems, place)) from None
    try:
        parse_cron(cron)
    except DefinitionError as error:
        cause, fix, *_ = explained(error, cron).problems[0]
        raise DefinitionError(cause, fix, place) from None
    return cron


def _read_user(word: str, position: Position) -> str:
    if re.match(r"[/.~$(]|.*=", word):
        raise DefinitionError(
            "the job has no user before its command",
            "In a system crontab, and in a folder of them, a user follows the time fields.",
            position.without_text(),
        )
    # Debian lets a system table write user:group.
    return word.partition(":")[0]


def _too_many_fields() -> DefinitionError:
    return DefinitionError(
        "the job has a time field too many",
        "A crontab has five. For seconds or a year, declare the job in a .sched file.",
    )


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'"
    return text[1:-1] if is_quoted else text


def _split_input(text: str) -> tuple[str, str | None]:
    """The first bare % ends the command. After it comes its input, with % for a new line."""
    match = _COMMAND.match(text)
    assert match
    command = re.sub(r"\\([\\%])", r"\1", match[0])
    stdin = re.sub(r"\\%|%", lambda mark: "\n" if mark[0] == "%" else "%", text[match.end() + 1 :])
    return command, (stdin.removesuffix("\n") + "\n" if stdin else None)
