"""Lines that are valid in a crontab, but will not do what their author meant.

No warning quotes an argument or a value, since either may be a secret.
"""

import re
import shutil
from collections.abc import Iterator, Mapping

from duetime.errors import Advice
from duetime.sources.crontab.account import is_account, search_path

Doubt = tuple[str, str]
"""The cause and the fix."""

_USER_THEN_COMMAND = re.compile(r"([A-Za-z_][\w.-]*)(?::[\w.-]+)?\s+(?:-n\s+)?(\S+)", re.ASCII)
_SHELL_WORD = re.compile(
    r"[.:\[{]|\[\[|alias|case|cd|command|declare|echo|eval|exec|exit|export|for|if|kill|printf"
    r"|read|set|shopt|source|test|time|trap|type|ulimit|umask|unset|until|wait|while"
)
# A file is often checked on a host that lacks the server's accounts.
_USUAL_ACCOUNTS = ("root", "www-data", "nobody", "apache", "ubuntu", "ec2-user")

_SHELL_MARK = re.compile(r"""\$[({]|\s#|.""", re.DOTALL)
_CLOSERS = {"'": "'", '"': '"', "`": "`", "$(": ")", "${": "}", "(": ")"}
_ENCLOSURES = {"'": "quotes", '"': "quotes", "`": "backticks", "(": "parentheses"}

_PLAIN_MAIL = ("mail is always plain text", "Remove it, or have the job send its own mail.")
_UNREAD_SETTINGS = {
    "MAILFROM": (
        "the mail server's URL names the sender",
        "Add from=ADDRESS to that URL, and remove this line.",
    ),
    "CONTENT_TYPE": _PLAIN_MAIL,
    "CONTENT_TRANSFER_ENCODING": _PLAIN_MAIL,
    # Not a stagger: cronie delays all of a host's jobs alike, which keeps them in order.
    "RANDOM_DELAY": (
        "the jobs below start on time",
        "To spread them, write a minute as a range such as 0~30, or convert the file and give "
        "each a stagger. Unlike cronie's delay, either may change their order.",
    ),
    "MLS_LEVEL": (
        "jobs run in the runner's SELinux context",
        "Start the runner at that level, and remove this line.",
    ),
}


def doubts_about_setting(name: str, value: str) -> Iterator[Doubt]:
    if name in _UNREAD_SETTINGS and value not in ("", "0"):
        instead, fix = _UNREAD_SETTINGS[name]
        yield f"{name} has no effect here: {instead}", fix
    elif name == "MAILTO" and "$" in value:
        yield "a variable in MAILTO is not expanded, as it is by cronie", "Write the address out."
    elif name == "LOGNAME":
        yield "cron ignores a line that sets LOGNAME, but here it counts", "Remove it."


def doubts_about_program(command: str, env: Mapping[str, str], system: bool) -> Iterator[Doubt]:
    if command.startswith("-"):
        fix = "The only option is cronie's -n, once, before the command. Remove any other."
        yield "this job would run an option as its program", fix
    elif not system and (user := leading_user(command, env)):
        fix = "If the file has a user column, read it with " + Advice(
            "app.load_crontab(path, system=True).", cli="--system."
        )
        if _is_known_user(user):
            yield f"this job would run a program named {user}", fix
        else:
            cause = f"this job would run a program named {user}, and there is none on PATH"
            yield cause, fix + " Otherwise install the program, or set PATH."


def doubts_about_cut(command: str) -> Iterator[Doubt]:
    """`command` is what came before a bare %."""
    fix = r"Write \% for a percent sign. What follows a bare one becomes the command's input."
    if opener := _left_open(command):
        inside = _ENCLOSURES.get(opener) or f"{opener}...{_CLOSERS[opener]}"
        yield f"a bare % cuts the command short inside {inside}", fix
    elif re.search(r"\bdate\s(?:[^;&|#]*\s)?\+\S*$", command):
        yield "a bare % cuts the command short inside the format of date", fix


def leading_user(command: str, env: Mapping[str, str]) -> str | None:
    """The command's first word, if that is more likely a user than a program."""
    if not (match := _USER_THEN_COMMAND.match(command)):
        return None
    first, second = match.groups()
    if first == "root":
        return first
    if second.startswith("-") or _SHELL_WORD.fullmatch(first):
        return None
    if is_program(first, env):
        # postgres, git and mail are both.
        is_command = second == "cd" or (second.startswith("/") and is_program(second, env))
        return first if is_command and _is_known_user(first) else None
    is_command = bool(re.match(r"[/~$(]|\./|\w+=", second)) or is_program(second, env)
    return first if is_command or _is_known_user(first) else None


def is_program(word: str, env: Mapping[str, str]) -> bool:
    path = env.get("PATH") or search_path()
    return bool(_SHELL_WORD.fullmatch(word) or shutil.which(word, path=path))


def _is_known_user(name: str) -> bool:
    return name in _USUAL_ACCOUNTS or is_account(name)


def _left_open(command: str) -> str | None:
    """The innermost quote or bracket that a line of shell has not closed."""
    opened: list[str] = []
    marks = iter(_SHELL_MARK.findall(command))
    for mark in marks:
        inside = opened[-1] if opened else None
        if inside and mark == _CLOSERS[inside]:
            opened.pop()
        elif inside == "'" or (inside == '"' and mark in ("'", "(")):
            continue
        elif mark == "\\":
            next(marks, None)
        elif mark in _CLOSERS:
            opened.append(mark)
        elif mark[1:] == "#" and not inside:
            break
    return opened[-1] if opened else None
